/* Lets a command finish its work when it is asked to stop. */
#include "cli/interrupt.h"

#include <poll.h>
#include <signal.h>
#include <time.h>

static volatile sig_atomic_t was_interrupted;

static void on_interrupt(int signal)
{
	(void)signal;
	was_interrupted = 1;
}

void catch_interrupts(void)
{
	struct sigaction action = { .sa_handler = on_interrupt }, old;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* Under nohup, a hangup stays ignored. */
	if (sigaction(SIGHUP, NULL, &old) == 0 && old.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
}

bool interrupted(void)
{
	return was_interrupted;
}

uint64_t monotonic_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

void sleep_until(uint64_t deadline)
{
	sigset_t all, old;

	/* Blocked until ppoll(), so that none is lost between the check and the sleep. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	for (uint64_t now; !was_interrupted && (now = monotonic_time()) < deadline;) {
		struct timespec left = { (time_t)((deadline - now) / NANOSECONDS_PER_SECOND),
					 (long)((deadline - now) % NANOSECONDS_PER_SECOND) };

		ppoll(NULL, 0, deadline == NO_DEADLINE ? NULL : &left, &old);
	}
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}
