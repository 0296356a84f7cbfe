/* How the wrapper of _exit(), which runs no destructors, reaches the engine. */
#pragma once

/* NULL except under --check and on a node. It is safe in a signal handler, and after vfork(). */
extern void (*_Atomic exit_hook)(void);
