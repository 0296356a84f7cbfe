#include "nic/util/fork_guard.h"

#include <assert.h>
#include <stdbool.h>
#include <time.h>

#include "nic/util/macros.h"

#define MOST_MUTEXES 2
/* The holder may be waiting for a stopped process, or be the thread whose signal handler forks. */
#define PATIENCE_SECONDS 2

static pthread_mutex_t *mutexes[MOST_MUTEXES];
static unsigned int count;
static THREAD_LOCAL bool held[MOST_MUTEXES];

void fork_guard_add(pthread_mutex_t *mutex)
{
	assert(count < MOST_MUTEXES);
	mutexes[count++] = mutex;
}

static void hold(void)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += PATIENCE_SECONDS;
	for (unsigned int i = 0; i < count; i++)
		held[i] = pthread_mutex_timedlock(mutexes[i], &deadline) == 0;
}

static void release(void)
{
	for (unsigned int i = 0; i < count; i++) {
		if (held[i])
			pthread_mutex_unlock(mutexes[i]);
	}
}

__attribute__((constructor(FORK_ORDER_GUARD))) static void start_up(void)
{
	pthread_atfork(hold, release, release);
}
