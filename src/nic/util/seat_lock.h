/*
 * A readers' and writer's lock that costs a reader one atomic instruction, not two, and no cache
 * line that other readers write. Each reader takes a seat; the writer closes the door and waits
 * until all are empty. All zeroes is an open lock.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "nic/util/macros.h"

#define LOCK_SEATS 16

struct seat {
	atomic_uint readers;
	char apart[CACHE_LINE - sizeof(atomic_uint)];
};

struct seat_lock {
	struct seat seats[LOCK_SEATS]; /* for one reader each */
	struct seat bench;	       /* for any number, when their seats are taken */
	atomic_bool closed;
};

/* Where this thread last sat. */
extern THREAD_LOCAL unsigned int usual_seat;

struct seat *seat_take_another(struct seat_lock *lock);

static inline bool seat_try(struct seat *seat)
{
	return !atomic_exchange(&seat->readers, 1);
}

static inline void seat_leave(struct seat_lock *lock, struct seat *seat)
{
	if (likely(seat != &lock->bench))
		atomic_store_explicit(&seat->readers, 0, memory_order_release);
	else
		seat->readers--;
}

/* A reader may stay long. That holds up the writer, but no other reader. */
static inline struct seat *seat_take(struct seat_lock *lock)
{
	struct seat *seat = &lock->seats[usual_seat];

	if (likely(seat_try(seat))) {
		if (likely(!lock->closed))
			return seat;
		seat_leave(lock, seat);
	}
	return seat_take_another(lock);
}

/* For a forked child, in which the readers do not exist. */
static inline void seat_lock_reset(struct seat_lock *lock)
{
	memset(lock, 0, sizeof(*lock));
}

/* For one writer at a time, who is to be brief. */
void seat_lock_close(struct seat_lock *lock);

static inline void seat_lock_open(struct seat_lock *lock)
{
	atomic_store_explicit(&lock->closed, false, memory_order_release);
}
