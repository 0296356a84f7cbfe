/*
 * Retransmission in a reliable QP after a loss or an RNR NAK: timers, and go-back-N.
 *
 * The ACK timer is started by a packet and then left alone, which keeps the clock off the fast
 * path. If the QP has made progress when it expires, it starts again. So a loss is noticed after
 * one to two times the QP's timeout; the specification allows four.
 */
#include "nic/engine/roce/diagnose.h"

/* A QP without a timeout never retries, but its wait is still diagnosed. */
#define DIAGNOSIS_INTERVAL (100 * MILLISECOND)
/* A timeout may be hours long, and the program may give up first. */
#define LONGEST_TIMER (300 * MILLISECOND)
/* A timeout of microseconds must not keep the thread busy while nothing is lost. */
#define SHORTEST_RECHECK MILLISECOND
/* A congestion window of this many packets no longer limits much, and is given up. */
#define LARGEST_CONGESTION_WINDOW 1024

/* The specification's RNR timer: 0.01, 0.02, 0.03, 0.04, 0.06 ms and so on. 0 is the longest. */
static uint64_t rnr_delay(unsigned int code)
{
	if (code == 1)
		return 10 * MICROSECOND;
	code = code ? code : 32;
	return (code % 2 ? 15 : 10) * MICROSECOND << (code / 2);
}

static void go_back(struct engine_qp *qp)
{
	struct requester *requester = &qp->requester;

	timer_cancel(&requester->timer);
	requester->next = requester->oldest;
	requester->ack_due_psn = requester->oldest.psn;
	requester->reads_due = 0;
	qp_schedule(qp);
}

static void retry(struct engine_qp *qp, enum stat_id cause)
{
	struct diagnosis diagnosis;

	qp->requester.after_rnr_nak = false;
	if (!qp->requester.retries_left) {
		qp_report_last_retry(qp, diagnose_timeout(&diagnosis, qp) ? &diagnosis : NULL);
		qp_complete_oldest(qp, IBV_WC_RETRY_EXC_ERR);
		return;
	}
	qp->requester.retries_left--;
	qp_count(qp, cause, 1);
	go_back(qp);
}

void retry_after_gap(struct engine_qp *qp, enum stat_id cause)
{
	if (qp->requester.repairing_gap || qp->requester.paused)
		return;
	qp->requester.repairing_gap = true;
	retry(qp, cause);
}

void retry_after_rnr_nak(struct engine_qp *qp, unsigned int timer_code)
{
	struct requester *requester = &qp->requester;
	struct diagnosis diagnosis;
	bool is_finding;

	if (requester->paused)
		return;
	is_finding = diagnose_rnr(&diagnosis, qp);
	if (!requester->rnr_retries_left) {
		qp_report_last_retry(qp, is_finding ? &diagnosis : NULL);
		qp_complete_oldest(qp, IBV_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	if (requester->rnr_retries_left != RETRY_FOR_EVER)
		requester->rnr_retries_left--;
	qp_count(qp, STAT_RNR_NAK_RETRY_ERR, 1);
	if (is_finding)
		qp_report_wait(qp, &diagnosis);
	/*
	 * The responder is alive, so refill retry_cnt: losses during an RNR wait must not add up.
	 */
	requester->retries_left = qp->attr.retry_cnt;
	go_back(qp);
	requester->paused = requester->after_rnr_nak = true;
	timer_start(&requester->timer, rnr_delay(timer_code));
}

static void start_timer(struct engine_qp *qp, uint64_t at_least)
{
	struct requester *requester = &qp->requester;
	uint64_t timeout = qp_ack_timeout(qp);
	uint64_t delay = timeout ? MAX(timeout, at_least) : DIAGNOSIS_INTERVAL;

	requester->timed_psn = requester->oldest.psn;
	timer_start(&requester->timer, MIN(delay, LONGEST_TIMER));
	requester->ack_deadline = requester->timer.deadline + delay - MIN(delay, LONGEST_TIMER);
}

/* A connection's first packet is diagnosed at once, since the program may not wait for a timeout.
 */
static void check_peer(struct engine_qp *qp)
{
	struct diagnosis diagnosis;

	qp->requester.peer_is_checked = true;
	if (diagnose_setup(&diagnosis, qp))
		qp_report_wait(qp, &diagnosis);
}

void retry_start_timer(struct engine_qp *qp)
{
	start_timer(qp, 0);
	if (unlikely(!qp->requester.peer_is_checked))
		check_peer(qp);
}

static bool has_packets_in_flight(struct engine_qp *qp)
{
	struct link *link = route_last_link(qp->engine, &qp->requester.route);

	return link && (link_in_flight(link, qp->requester.link_position) || qp->sender.queued);
}

/* A lossy link cannot tell what is in flight, so there the program must choose another PSN. */
void retry_begin_time_wait(struct engine_qp *qp)
{
	struct requester *requester = &qp->requester;
	const struct link *link = route_last_link(qp->engine, &requester->route);

	requester->link_position = link ? link->position : 0;
	requester->paused = has_packets_in_flight(qp);
	if (requester->paused)
		timer_start(&requester->timer, 20 * MICROSECOND);
	else
		requester->time_wait = false;
}

static void end_pause(struct engine_qp *qp)
{
	if (qp->requester.time_wait && has_packets_in_flight(qp)) {
		timer_start(&qp->requester.timer, SHORTEST_RECHECK);
		return;
	}
	qp->requester.paused = qp->requester.time_wait = false;
	qp_schedule(qp);
}

/*
 * A short queue on the path drops the end of a burst, and with it the request for an ACK. The same
 * burst would meet the same fate, so each timeout cuts it to a quarter.
 */
static void shrink_congestion_window(struct requester *requester)
{
	uint32_t in_flight = psn_distance(requester->oldest.psn, requester->next.psn);

	if (requester->congestion_window)
		in_flight = MIN(in_flight, requester->congestion_window);
	/* Reads never get an ACK that lifts the limit, so short ones keep their room. */
	requester->congestion_window = MAX(in_flight / 4, requester->reads_due ? MAX_RD_ATOMIC : 1);
	requester->acknowledged = 0;
}

void retry_grow_congestion_window(struct requester *requester, uint32_t acknowledged)
{
	requester->acknowledged += acknowledged;
	if (requester->acknowledged < requester->congestion_window)
		return;
	requester->acknowledged = 0;
	requester->congestion_window += 1 + requester->congestion_window / 16;
	if (requester->congestion_window > LARGEST_CONGESTION_WINDOW)
		requester->congestion_window = 0;
}

static bool response_is_overdue(const struct engine_qp *qp)
{
	const struct requester *requester = &qp->requester;
	enum delay_state delay = qp->faults ? fault_delay_state(qp) : NOTHING_DELAYED;

	if (requester->oldest.psn != requester->timed_psn)
		return false;
	if (delay != NOTHING_DELAYED)
		return delay == DELAYED_PAST_TIMEOUT;
	/* A long message that waits for room on its link may not have asked for an ACK yet. */
	return requester_awaits(requester, psn_add(requester->ack_due_psn, PSN_MASK));
}

void retry_timer_expired(struct timer *timer)
{
	struct engine_qp *qp = container_of(timer, struct engine_qp, requester.timer);
	struct requester *requester = &qp->requester;
	struct diagnosis diagnosis;
	bool peer_is_slow;
	uint64_t now;

	if (requester->paused) {
		end_pause(qp);
		return;
	}
	/* A peer that is slow, or stopped in a debugger, causes no timeout on a lossless link. */
	peer_is_slow = has_packets_in_flight(qp);
	/* That call has delivered responses, which may have completed, failed or rewound the QP. */
	if (!qp_sends(qp) || timer->running || requester->oldest.psn == requester->next.psn)
		return;
	if (peer_is_slow || !response_is_overdue(qp)) {
		start_timer(qp, SHORTEST_RECHECK);
		return;
	}
	now = qp->engine->clock();
	if (now < requester->ack_deadline) {
		if (!requester->route.via_gateway && diagnose_timeout(&diagnosis, qp))
			qp_report_wait(qp, &diagnosis);
		timer_start(timer, MIN(requester->ack_deadline - now, LONGEST_TIMER));
		return;
	}
	if ((requester->retries_left || !qp_ack_timeout(qp)) && diagnose_timeout(&diagnosis, qp))
		qp_report_wait(qp, &diagnosis);
	if (!qp_ack_timeout(qp)) {
		start_timer(qp, 0);
		return;
	}
	if (requester->route.via_gateway)
		shrink_congestion_window(requester);
	retry(qp, STAT_LOCAL_ACK_TIMEOUT_ERR);
	/* The destination may not have existed when it was last looked up. */
	requester->route = (struct route){ 0 };
}
