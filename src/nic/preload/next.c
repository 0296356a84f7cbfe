#include "nic/preload/next.h"

#include <dlfcn.h>
#include <errno.h>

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
