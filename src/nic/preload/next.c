#include "nic/preload/next.h"

#include <dlfcn.h>
#include <errno.h>

_Static_assert(sizeof(long) == 8, "aliases.ld and the system calls are those of 64-bit machines");

/* The linker's marks for the section. */
extern struct next_function __start_next_functions[], __stop_next_functions[];

static long missing(void)
{
	errno = ENOSYS;
	return -1;
}

void *next_look_up(struct next_function *function)
{
	int saved_errno = errno;
	void *address = dlsym(RTLD_NEXT, function->name);

	if (!address) {
		dlerror();
		address = (void *)missing;
	}
	function->address = address;
	errno = saved_errno;
	return address;
}

/* dlsym() is not safe in a signal handler, and would wipe out the program's dlerror(). */
__attribute__((constructor)) static void look_up_all(void)
{
	for (struct next_function *next = __start_next_functions; next < __stop_next_functions;
	     next++)
		next_address(next);
}
