#include "nic/engine/progress.h"

#include <sys/resource.h>

#include "nic/engine/ethernet/raw.h"
#include "nic/engine/ethernet/sniffer.h"
#include "nic/engine/fault/fault.h"
#include "nic/engine/link/capture.h"
#include "nic/engine/qp/doorbell.h"
#include "nic/engine/qp/status.h"
#include "nic/engine/roce/roce.h"
#include "nic/engine/watcher.h"
#include "nic/engine/wire/wire.h"
#include "nic/fabric/finding.h"
#include "nic/fabric/node.h"
#include "nic/fabric/sender.h"
#include "nic/util/exit_hook.h"
#include "nic/util/realtime.h"

/* A few microseconds: longer than a round trip to a peer that has a core of its own. */
#define IDLE_POLLS_BEFORE_YIELD 128
/* Yield sooner when other threads are waiting for the core: the peer may be one of them. */
#define IDLE_POLLS_ON_SHARED_CORE 2
/* An ACK timer is nearly always running, and reading the clock would slow every poll down. */
#define POLLS_PER_TIMER_CHECK 16
#define LONGEST_WAIT_AT_EXIT (100 * MILLISECOND)
/* A bound, because senders may go on filling it. */
#define POLLS_TO_EMPTY_A_RING 128

/* The back-off state of each thread of the program that polls. */
static THREAD_LOCAL struct {
	unsigned int idle_polls;
	long context_switches;
	bool shares_core;
} poller;

int engine_open(struct engine *engine)
{
	static const struct link_receiver receiver = { roce_receive, raw_receive };
	int error = links_open(engine, &receiver);

	deferral_init(engine);
	if (!error)
		error = doorbells_open(engine);
	if (!error)
		error = faults_open(engine);
	if (!error)
		error = ethernet_open(engine);
	if (!error)
		error = sniffer_open(engine);
	if (error)
		engine_close(engine, false);
	else
		capture_sender_open(engine);
	return error;
}

static bool has_sent_all(const struct engine *engine)
{
	return !engine->links ||
	       (list_is_empty(&engine->deferral.qps) && list_is_empty(&engine->scheduled) &&
		!(engine->wire && wire_holds_responses(engine)));
}

/*
 * Leaves the work to the progress thread, because a signal handler may have called _exit(). On a
 * node, the thread that has the lock may have written a completion, and have yet to send the ACK.
 */
static void await_sending(void)
{
	struct engine *engine = &process_engine;
	bool are_sent = !checking() && !engine->wire;

	/* It counts sleeps, since on a busy machine time may pass with no thread running. */
	for (unsigned int sleeps = 0; !are_sent && sleeps < LONGEST_WAIT_AT_EXIT / MILLISECOND;
	     sleeps++) {
		if (engine_trylock(engine)) {
			are_sent = has_sent_all(engine);
			engine_unlock(engine);
		}
		if (!are_sent)
			nanosleep(&(struct timespec){ .tv_nsec = MILLISECOND }, NULL);
	}
}

int engine_join(struct engine *engine)
{
	int error;

	engine_lock(engine);
	error = process_join();
	if (!error) {
		error = engine_open(engine);
		if (error)
			process_leave();
	}
	if (!error && (checking() || fabric_is_node()))
		exit_hook = await_sending;
	engine_unlock(engine);
	return error;
}

void engine_close(struct engine *engine, bool leave_rings)
{
	timer_cancel(&engine->deferral.timer);
	capture_sender_close(engine);
	sniffer_close(engine);
	ethernet_close(engine);
	faults_close(engine);
	doorbells_close(engine);
	links_close(engine, leave_rings);
}

/* Skips the doorbells: a program that polls through libibverbs also posts through it. */
static bool quick_turn(struct engine *engine, bool with_timers)
{
	bool worked = links_poll(engine);

	if (unlikely(engine->wire))
		worked |= wire_poll(engine);
	/* A timer that only starts itself again is no work, and must not keep the thread busy. */
	if (with_timers)
		timers_expire(engine);
	if (!list_is_empty(&engine->scheduled))
		worked |= tasklets_run(&engine->scheduled);
	return worked;
}

static void housekeeping(struct engine *engine)
{
	links_check_peers(engine);
	doorbells_review(engine);
	if (engine->wire)
		wire_keep_house(engine);
	if (faults_need_polling(engine))
		process_reap_dead();
}

bool engine_turn(struct engine *engine)
{
	uint32_t requested = raw_begin_turn();
	uint64_t now = engine->clock();
	bool worked;

	if (now >= engine->next_housekeeping) {
		engine->next_housekeeping = now + PEER_CHECK_INTERVAL;
		housekeeping(engine);
	}
	faults_catch_up(engine);
	worked = doorbells_poll(engine, now);
	worked |= quick_turn(engine, true);
	raw_end_turn(requested);
	qps_answer_status_request(engine);
	return worked;
}

static bool work_if_unlocked(struct engine *engine)
{
	bool worked;

	if (!engine_trylock(engine))
		return false;
	engine->program_polled = true;
	engine->poller_shares_core = poller.shares_core;
	if (unlikely(engine->deferral.timer.running))
		deferred_note_poll(engine);
	worked = engine->links && quick_turn(engine, ++engine->polls % POLLS_PER_TIMER_CHECK == 0 ||
							     poller.shares_core);
	engine_unlock(engine);
	return worked;
}

/* Yields, and returns whether this thread has been preempted since the last call. */
static bool yield_core(void)
{
	long before = poller.context_switches;
	struct rusage usage;

	realtime_yield();
	if (getrusage(RUSAGE_THREAD, &usage) == 0)
		poller.context_switches = usage.ru_nivcsw;
	return poller.context_switches != before;
}

bool engine_poll(struct engine *engine)
{
	if (!work_if_unlocked(engine)) {
		if (++poller.idle_polls <
		    (poller.shares_core ? IDLE_POLLS_ON_SHARED_CORE : IDLE_POLLS_BEFORE_YIELD))
			return false;
		poller.shares_core = yield_core();
		/* Other threads have run since, and may have sent something. */
		work_if_unlocked(engine);
	}
	poller.idle_polls = 0;
	return true;
}

void engine_cq_armed(struct completion_queue *cq)
{
	struct engine *engine = cq->engine;
	uint32_t standby = THREAD_ON_STANDBY;

	completion_queue_armed(cq);
	/* From now on peers must wake the thread. Handle what they sent during its standby. */
	if (!cq->awaited ||
	    !atomic_compare_exchange_strong(&this_process->thread_state, &standby, THREAD_ASLEEP))
		return;
	atomic_thread_fence(memory_order_seq_cst);
	if (engine->wire)
		watcher_set_standby(engine, false);
	if (quick_turn(engine, true) || timers_next_deadline(engine) < engine->next_wakeup)
		engine_needs_turn(engine);
}

void engine_settle_frames(struct engine *engine)
{
	if (likely(!senders_exist()))
		return;
	if (raw_has_polled_qps(engine)) {
		engine_lock(engine);
		engine_turn(engine);
		engine_unlock(engine);
	}
	senders_wait();
}

void engine_settle_tables(struct engine *engine)
{
	engine_settle_frames(engine);
	engine_lock(engine);
	for (unsigned int polls = 0; polls < POLLS_TO_EMPTY_A_RING && links_poll(engine); polls++)
		continue;
	engine_unlock(engine);
}

/*
 * An adapter would have sent the last requests before the process was gone. On a node, another
 * thread may also have written a completion, and have yet to send the ACK.
 */
__attribute__((destructor)) static void send_deferred_at_exit(void)
{
	struct engine *engine = &process_engine;
	uint64_t deadline = now_ns() + LONGEST_WAIT_AT_EXIT;

	if (!checking() && !engine->wire)
		return;
	/* A signal handler may have called exit() while this thread had the lock. */
	while (!engine_trylock(engine)) {
		if (now_ns() > deadline)
			return;
		realtime_yield();
	}
	if (engine->links) {
		deferred_release_all(engine);
		quick_turn(engine, false);
	}
	if (engine->wire)
		wire_finish(engine);
	engine_unlock(engine);
}
