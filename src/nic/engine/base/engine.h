/*
 * The engine does what an adapter's silicon does. It runs inside the program's own post and poll
 * calls where it can, and in a thread of its own where it must. One lock covers all of it.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "nic/engine/base/timer.h"
#include "nic/util/id_map.h"
#include "nic/util/list.h"

/* Work to be done later. It is on at most one list at a time. */
struct tasklet {
	struct list node;
	bool (*run)(struct tasklet *tasklet); /* returns whether it found anything to do */
};

/* A recently deregistered key, kept so that a finding can call it stale and not unknown. */
struct retired_key {
	uint32_t value;
	bool is_window;
	uint64_t time;
};

#define RETIRED_KEYS 256
#define ANNOUNCED_QPS 1024

/* See qp/defer.c. */
struct deferral {
	struct list qps;
	struct timer timer;
	uint64_t last_release;
	/* The thread that deferred a request last. */
	pthread_t poster;
	pid_t poster_id;
	clockid_t poster_clock;
	uint64_t poster_cpu_time;
	unsigned int polls;
};

/* See busy_poll.h. */
struct busy_poll {
	bool got_write; /* from another process, since this one last sent one */
	/* This process has replied to such a write. Also read without the lock. */
	_Atomic bool expects_write;
	unsigned int skips, backoff; /* after a poll in vain, it passes up that many occasions */
};

static inline void busy_poll_note_received_write(struct busy_poll *state)
{
	state->got_write = true;
	atomic_store_explicit(&state->expects_write, false, memory_order_relaxed);
}

static inline void busy_poll_note_reply(struct busy_poll *state)
{
	state->got_write = false;
	atomic_store_explicit(&state->expects_write, true, memory_order_relaxed);
}

struct engine {
	pthread_mutex_t lock;
	_Atomic unsigned int lock_waiters;
	_Atomic int thread_core; /* where one of the engine's threads last took the lock */

	struct list scheduled; /* tasklets for the next turn */
	struct list at_unlock; /* tasklets that are run once for a whole batch of work */
	struct list pollers;   /* the driver's tasklets, which stay listed and read doorbells */
	bool turn_needed;      /* unlocking wakes the thread */
	bool loopback_pending; /* this process has sent itself packets, and not read them yet */

	uint64_t (*clock)(void); /* in nanoseconds */
	struct timer *timers;	 /* a heap: the root expires first */
	uint64_t next_wakeup;	 /* when the sleeping thread will wake by itself */

	/* Objects by number. */
	struct id_map qps, mkeys, xrc_srqs;
	struct id_map hooked_cqs; /* the driver's, by a hash of the program's handle */
	struct list qp_list;
	uint32_t qps_created;
	/* Read without the lock, so that posting a receive costs nothing while it is 0. */
	_Atomic unsigned int qps_in_error;
	/* Also read without the lock: a cache of the numbers of QPs with announced doorbells. */
	_Atomic uint32_t announced_qps[ANNOUNCED_QPS];
	unsigned int armed_cqs; /* the program may be blocked on one of them */

	uint32_t keys_retired; /* in all; the next index in `retired_keys` */
	struct deferral deferral;
	struct busy_poll busy_poll;

	/* The state of the folders above this one. NULL until engine_open(). */
	struct link_set *links;
	struct doorbell_set *doorbells;
	struct fault_set *faults;
	struct ethernet *ethernet;
	struct capture_sender *capture; /* NULL unless the process's run has a capture */
	struct wire *wire;		/* NULL unless the fabric is a node */
	struct sniffer *sniffer;
	/* How the RDMA transport reaches the Ethernet side's sniffer flows. */
	void (*sniff)(struct engine *engine, unsigned int device, const uint8_t *frame,
		      uint32_t length);

	/* progress.c */
	bool program_polled;
	bool poller_shares_core;
	unsigned int polls;
	uint64_t next_housekeeping;

	/* thread.c */
	pthread_mutex_t users_lock;
	unsigned int users;
	pthread_t thread;
	_Atomic bool stopping;
	bool had_doorbells; /* to poll, when it last went to sleep */

	/* watcher.c */
	struct {
		pthread_t thread;
		_Atomic uint32_t watching; /* a futex */
		uint64_t watch_until;	   /* even while the program polls */
	} watcher;

	struct retired_key retired_keys[RETIRED_KEYS]; /* a ring */
};

/* The engine that serves this process's devices. After a fork the child's is new and closed. */
extern struct engine process_engine;

/* Makes a closed engine without objects. It frees nothing. */
void engine_init(struct engine *engine);

void engine_lock(struct engine *engine);
bool engine_trylock(struct engine *engine);

/* Takes the lock after any of the program's threads that are waiting for it. */
void engine_lock_last(struct engine *engine);

/* Also wakes the processes that were sent packets, and the progress thread if it has new work. */
void engine_unlock(struct engine *engine);

/* Wakes the progress thread for a turn when the lock is released. */
static inline void engine_needs_turn(struct engine *engine)
{
	engine->turn_needed = true;
}

static inline void tasklet_init(struct tasklet *tasklet, bool (*run)(struct tasklet *tasklet))
{
	list_init(&tasklet->node);
	tasklet->run = run;
}

static inline bool tasklet_is_queued(const struct tasklet *tasklet)
{
	return list_is_linked(&tasklet->node);
}

/* A tasklet that is on a list already stays there. */
static inline void tasklet_queue(struct list *list, struct tasklet *tasklet)
{
	if (!tasklet_is_queued(tasklet))
		list_append(list, &tasklet->node);
}

/* Takes the first tasklet off a list that has one. */
static inline struct tasklet *tasklet_dequeue(struct list *list)
{
	struct tasklet *tasklet = container_of(list->next, struct tasklet, node);

	list_remove(&tasklet->node);
	return tasklet;
}

/* Runs the tasklets that are on the list now, and returns whether any found work. */
bool tasklets_run(struct list *list);
