/* What is yet to be sent must leave before _exit(): requests under --check, and a node's ACKs. */
#include <stdlib.h>
#include <unistd.h>

#include "nic/preload/next.h"
#include "nic/util/exit_hook.h"

WRAPPER void _exit(int status)
{
	void (*hook)(void) = exit_hook;

	if (hook)
		hook();
	NEXT(_exit)(status);
	__builtin_unreachable();
}

WRAPPER void _Exit(int status)
{
	_exit(status);
}
