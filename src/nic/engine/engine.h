/*
 * The engine of this process: what the silicon does. It runs inside the program's own post and
 * poll calls where it can, and in a thread of its own where it must. One lock covers all of it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "nic/util/list.h"

/* Counted. The first call starts the thread, which joins the attached fabric as member_self. */
int engine_start(void);
void engine_stop(void);

/* Unlocking also wakes the peers that were sent something, and the thread if it has new duties. */
void engine_lock(void);
void engine_unlock(void);

/* The program is about to look for completions: do what is pending. Takes the lock if free. */
void engine_poll(void);

/* Says whether that look found any. A program that keeps finding none gives up its core. */
void engine_polled(bool found);

/* One round of all pending work, doorbells included. Needs the lock. Says if there was any. */
bool engine_turn(void);

/* Whether the program has armed a completion queue, and may be blocked waiting for it. */
void engine_await(bool more);

/* Something to do later, with the lock held. list_init() its node before the first use. */
struct timer {
	struct list node;
	uint64_t deadline;
	void (*expire)(struct timer *timer);
};

void timer_start(struct timer *timer, uint64_t delay_ns);
void timer_cancel(struct timer *timer);

static inline bool timer_is_running(const struct timer *timer)
{
	return list_is_linked(&timer->node);
}
