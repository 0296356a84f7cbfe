#include "nic/util/thread.h"

#include <signal.h>

int thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument)
{
	sigset_t blocked, previous;
	int error;

	/* A fault raised while its signal is blocked ends the process instead of being caught. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);

	pthread_sigmask(SIG_SETMASK, &blocked, &previous);
	error = pthread_create(thread, NULL, body, argument);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (!error)
		pthread_setname_np(*thread, name);
	return error;
}
