#include "nic/util/seat_lock.h"

#include "nic/util/futex.h"

/* Longer than a reader stays that neither blocks nor loses its core. */
#define SPINS 256
#define NAP (20 * MICROSECOND)

THREAD_LOCAL unsigned int usual_seat;

/* Unlike nanosleep(), this is no cancellation point. */
static void nap(void)
{
	_Atomic uint32_t unchanging = 0;

	futex_wait(&unchanging, 0, NAP);
}

static struct seat *sit_anywhere(struct seat_lock *lock)
{
	for (unsigned int tries = 0; tries < LOCK_SEATS; tries++) {
		if (seat_try(&lock->seats[usual_seat]))
			return &lock->seats[usual_seat];
		usual_seat = (usual_seat + 1) % LOCK_SEATS;
	}
	lock->bench.readers++;
	return &lock->bench;
}

struct seat *seat_take_another(struct seat_lock *lock)
{
	for (;;) {
		struct seat *seat;

		for (unsigned int spins = 0; lock->closed; spins++) {
			if (spins < SPINS)
				cpu_relax();
			else
				nap();
		}
		seat = sit_anywhere(lock);
		if (!lock->closed)
			return seat;
		seat_leave(lock, seat);
	}
}

static bool is_empty(const struct seat_lock *lock)
{
	unsigned int readers = lock->bench.readers;

	for (unsigned int i = 0; i < LOCK_SEATS; i++)
		readers |= lock->seats[i].readers;
	return !readers;
}

void seat_lock_close(struct seat_lock *lock)
{
	for (;;) {
		lock->closed = true;
		for (unsigned int spins = 0; spins < SPINS; spins++) {
			if (is_empty(lock))
				return;
			cpu_relax();
		}
		seat_lock_open(lock);
		nap();
	}
}
