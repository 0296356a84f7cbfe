/*
 * Keeps other threads out of the NIC while the program forks, so that the child inherits nothing
 * half done. It also keeps the NIC's threads out of malloc: a single-threaded program may use an
 * allocator that is not fork-safe with threads, such as AddressSanitizer's. That one is also used
 * as a thread starts and ends, so the NIC waits for each start, and a thread stays or is joined.
 *
 * A signal handler may fork while its own thread holds a lock. That fork must wait for no lock at
 * all, since any other holder may be waiting for this one. So each thread counts its locks.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "nic/util/macros.h"

/*
 * Priorities of the constructors that call pthread_atfork. A fork takes the last one's lock first.
 */
#define FORK_ORDER_PRIVATE_FDS 101
#define FORK_ORDER_EVENTS 102
#define FORK_ORDER_REBUILDS 103
#define FORK_ORDER_GUARD 104
/* A fork takes the mutexes of fork_guard_add() in the order of the calls. This one is outermost. */
#define FORK_ORDER_CM 105

/* Includes the lock that the thread is just taking or releasing. */
extern THREAD_LOCAL volatile unsigned int locks_held;

/* These go around any lock that a fork takes, or that the holder of such a lock may wait for. */
static inline void fork_guard_enter(void)
{
	locks_held++;
}

static inline void fork_guard_leave(void)
{
	locks_held--;
}

static inline void mutex_lock(pthread_mutex_t *mutex)
{
	fork_guard_enter();
	pthread_mutex_lock(mutex);
}

static inline bool mutex_trylock(pthread_mutex_t *mutex)
{
	fork_guard_enter();
	if (likely(pthread_mutex_trylock(mutex) == 0))
		return true;
	fork_guard_leave();
	return false;
}

static inline void mutex_unlock(pthread_mutex_t *mutex)
{
	pthread_mutex_unlock(mutex);
	fork_guard_leave();
}

/*
 * For the three handlers of pthread_atfork, which nest. If the mutex cannot be taken, the fork goes
 * on without it; prepare and child return whether it was taken. In the child the mutex is unlocked
 * either way.
 */
bool fork_guard_prepare(pthread_mutex_t *mutex);
void fork_guard_parent(pthread_mutex_t *mutex);
bool fork_guard_child(pthread_mutex_t *mutex);

/* When a prepare handler must stop waiting for anything else, in CLOCK_REALTIME. */
struct timespec fork_guard_deadline(void);

/*
 * Has every fork take `mutex`. Constructors call it for each mutex that a thread of the NIC holds
 * while it allocates.
 */
void fork_guard_add(pthread_mutex_t *mutex);
