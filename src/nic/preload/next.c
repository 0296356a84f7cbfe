#include "nic/preload/next.h"

#include <dlfcn.h>
#include <errno.h>

_Static_assert(sizeof(long) == 8, "aliases.ld and the system calls are those of 64-bit machines");

static long missing(void)
{
	errno = ENOSYS;
	return -1;
}

void *next_look_up(const char *name)
{
	int saved_errno = errno;
	void *function = dlsym(RTLD_NEXT, name);

	errno = saved_errno;
	return function ? function : (void *)missing;
}
