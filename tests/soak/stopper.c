#include "soak/stopper.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "support/process.h"
#include "support/random.h"

#define LONGEST_PAUSE_US 20000
#define SHORT_STOP_US 3000
/* Now and then, long enough that readers give up waiting and take a snapshot. */
#define LONG_STOP_US 150000
#define STOPS_PER_LONG_ONE 50

static const _Atomic pid_t *targets;
static size_t target_count;
static uint64_t state;
static _Atomic uint64_t stops;

static void *stop_at_random(void *unused)
{
	for (;;) {
		pid_t pid;

		usleep(random_below(&state, LONGEST_PAUSE_US));
		pid = targets[random_below(&state, target_count)];
		if (!pid || kill(pid, SIGSTOP))
			continue;
		usleep(++stops % STOPS_PER_LONG_ONE ? random_below(&state, SHORT_STOP_US)
						    : LONG_STOP_US);
		kill(pid, SIGCONT);
	}
	return unused;
}

void stopper_start(const _Atomic pid_t *pids, size_t count, uint64_t seed)
{
	targets = pids;
	target_count = count;
	state = seed;
	pthread_detach(start_thread(stop_at_random, NULL));
}

uint64_t stopper_count(void)
{
	return stops;
}
