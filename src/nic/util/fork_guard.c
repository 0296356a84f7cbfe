#include "nic/util/fork_guard.h"

#include <assert.h>
#include <time.h>

#define MAX_MUTEXES 2
/* A fork cannot wait for ever: the mutex's holder may be waiting for a stopped process. */
#define LOCK_TIMEOUT_SECONDS 2

THREAD_LOCAL volatile unsigned int locks_held;

/* A stack with a bit for each mutex that the current fork has tried to take: 1 if it failed. */
static THREAD_LOCAL unsigned int missed;

static pthread_mutex_t *mutexes[MAX_MUTEXES];
static unsigned int count;

static bool may_wait(void)
{
	return !locks_held && !missed;
}

struct timespec fork_guard_deadline(void)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	if (may_wait())
		deadline.tv_sec += LOCK_TIMEOUT_SECONDS;
	return deadline;
}

static bool take(pthread_mutex_t *mutex)
{
	struct timespec deadline;

	if (!may_wait())
		return pthread_mutex_trylock(mutex) == 0;
	deadline = fork_guard_deadline();
	return pthread_mutex_timedlock(mutex, &deadline) == 0;
}

bool fork_guard_prepare(pthread_mutex_t *mutex)
{
	bool taken = take(mutex);

	missed = missed << 1 | !taken;
	return taken;
}

static bool release_if_taken(pthread_mutex_t *mutex)
{
	bool taken = !(missed & 1);

	missed >>= 1;
	if (taken)
		pthread_mutex_unlock(mutex);
	return taken;
}

void fork_guard_parent(pthread_mutex_t *mutex)
{
	release_if_taken(mutex);
}

bool fork_guard_child(pthread_mutex_t *mutex)
{
	if (release_if_taken(mutex))
		return true;
	pthread_mutex_init(mutex, NULL);
	return false;
}

void fork_guard_add(pthread_mutex_t *mutex)
{
	assert(count < MAX_MUTEXES);
	mutexes[count++] = mutex;
}

static void hold_all(void)
{
	for (unsigned int i = 0; i < count; i++)
		fork_guard_prepare(mutexes[i]);
}

static void release_all_in_parent(void)
{
	for (unsigned int i = count; i--;)
		fork_guard_parent(mutexes[i]);
}

static void release_all_in_child(void)
{
	for (unsigned int i = count; i--;)
		fork_guard_child(mutexes[i]);
}

__attribute__((constructor(FORK_ORDER_GUARD))) static void start_up(void)
{
	pthread_atfork(hold_all, release_all_in_parent, release_all_in_child);
}
