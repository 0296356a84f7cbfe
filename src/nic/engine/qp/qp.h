/*
 * What all types of queue pair have in common: states, completing and failing. Each type's own
 * behaviour is in its struct qp_ops. All calls need the engine's lock.
 */
#pragma once

#include "nic/engine/memory/access.h"
#include "nic/engine/qp/context.h"
#include "nic/engine/qp/posts.h"
#include "nic/fabric/records.h"
#include "nic/finding.h"

struct engine_qp;

struct qp_ops {
	enum transport transport;
	bool reliable;
	enum ibv_qp_state state_after_send_error;
	bool survives_short_buffer; /* IBV_WC_LOC_LEN_ERR on a receive does not fail the QP */

	/* Sends what it can now, and schedules itself for the rest. Returns whether it sent any. */
	bool (*transmit)(struct engine_qp *qp);
	void (*timer_expired)(struct timer *timer); /* the requester's; may be NULL */
	/* Called when polling of its doorbell may start or stop. If set, it is never made idle. */
	void (*polling_changed)(struct engine_qp *qp);
};

/* The extra state of a raw packet QP. */
struct raw_qp {
	uint32_t context_id;
	bool polled; /* set by the engine: it can send, and its doorbell is polled */
};

/* See doorbell.h. */
struct qp_doorbell {
	bool announced;	     /* the program posts through calls that the driver hooks */
	bool rang;	     /* since the last doorbells_review() */
	struct list node;    /* among the active ones */
	uint32_t idle_index; /* among the idle ones, plus 1; or 0 */
};

/* Why the oldest request is being retried: see findings.h. */
struct qp_wait {
	uint64_t since; /* 0 if it is not being retried */
	enum finding_kind kind;
	bool is_pending;   /* the fabric has a pending finding of that kind */
	bool is_shown;	   /* that has been printed */
	bool is_explained; /* the responder has reported the cause */
};

struct engine_qp {
	/* The driver sets these, and zeroes the rest, before engine_qp_add(). */
	struct qp_record *record; /* gives the number, device and type */
	uint32_t domain;       /* the protection domain's id; of an XRC target, the XRC domain's */
	struct ibv_qp_cap cap; /* of the send queue, for findings: libmlx5 enforces them */
	struct send_queue *sq; /* each queue may be NULL */
	struct receive_queue *rq;
	struct completion_queue *send_cq, *receive_cq;
	uint32_t user_index; /* for completions from a shared receive queue */
	struct event_sink events;
	bool block_multicast_loopback;
	struct raw_qp raw;

	struct engine *engine;
	const struct qp_ops *ops;
	uint32_t number;
	unsigned int device;
	const struct fabric_device *port;
	stat_value *port_stats; /* this process's shard of them */
	enum ibv_qp_type type;
	uint8_t unpaged;	  /* enum unpaged_access */
	struct qp_faults *faults; /* NULL unless a fault applies to it, or delays its responses */
	uint32_t serial;	  /* how many QPs the process had made before it */
	enum network_header network_header; /* by its address vector */
	struct ibv_qp_attr attr;	    /* as last set, and the state now */

	struct list node; /* in the engine's `qp_list` */
	struct link_sender sender;
	struct qp_doorbell doorbell;
	unsigned int multicast_groups;
	uint32_t unpolled; /* 0 except while status.c counts */

	struct requester requester;
	struct responder responder;
	struct qp_wait wait;
	struct qp_posts posts;
};

/* qp.c */

int qp_add(struct engine *engine, struct engine_qp *qp, const struct qp_ops *ops);
void qp_remove(struct engine_qp *qp);

static inline struct engine_qp *qp_find(const struct engine *engine, uint32_t number)
{
	return id_map_find(&engine->qps, number);
}

/* The QP after `qp`, or the first for NULL. */
struct engine_qp *qp_next(const struct engine *engine, const struct engine_qp *qp);

void qp_set_attributes(struct engine_qp *qp, const struct ibv_qp_attr *attr, unsigned int mask);
void qp_set_state(struct engine_qp *qp, enum ibv_qp_state state);

/* Moves it to RESET, completing nothing. */
void qp_reset(struct engine_qp *qp);

/* Sends or flushes what its state allows. Returns whether there was anything. */
bool qp_transmit(struct engine_qp *qp);

/* Has the engine call qp_transmit() in its next turn, unless it is waiting for room on a link. */
static inline void qp_schedule(struct engine_qp *qp)
{
	tasklet_queue(&qp->engine->scheduled, &qp->sender.tasklet);
}

static inline bool qp_receives(const struct engine_qp *qp)
{
	return qp->attr.qp_state >= IBV_QPS_RTR && qp->attr.qp_state != IBV_QPS_ERR;
}

static inline bool qp_sends(const struct engine_qp *qp)
{
	return qp->attr.qp_state == IBV_QPS_RTS || qp->attr.qp_state == IBV_QPS_SQD;
}

/* For a request that arrives in sequence. The parts of a long read are one message. */
static inline bool request_begins_message(const struct engine_qp *qp, const struct packet *request)
{
	unsigned int traits = packet_traits(request);

	return traits & IS_FIRST && !(traits & IS_READ && qp->responder.read_continues);
}

/* Whether a request has been posted at that position, and may be sent now. */
static inline bool qp_has_request_at(const struct engine_qp *qp, uint16_t position)
{
	uint16_t posted = qp->sq->ops->end(qp->sq) - position;

	return posted && (likely(!qp->posts.is_deferred) ||
			  (uint16_t)(qp->posts.released - position - 1) < posted);
}

/* For the next request, as it is sent. */
static inline void qp_keep_summary(struct engine_qp *qp, const struct work_request *work)
{
	struct post_note *note =
		qp->posts.sends ? &qp->posts.sends[qp->requester.next.position & (qp->sq->size - 1)]
				: NULL;

	if (unlikely(!note))
		return;
	note->opcode = work->opcode;
	note->flags = work->flags;
	note->driver_code = work->driver_code;
	note->next = work->next;
	note->length = work->buffers.length;
	note->has_summary = true;
}

/* Of the oldest request, which has been sent. Gives all that it takes to complete it with success.
 */
static inline void qp_read_summary(const struct engine_qp *qp, struct work_request *work)
{
	uint16_t position = qp->requester.oldest.position;
	const struct post_note *note =
		qp->posts.sends ? &qp->posts.sends[position & (qp->sq->size - 1)] : NULL;

	if (unlikely(!note || !note->has_summary)) {
		qp->sq->ops->read(qp->sq, position, work);
		return;
	}
	work->opcode = note->opcode;
	work->flags = note->flags;
	work->driver_code = note->driver_code;
	work->next = note->next;
	work->buffers.length = note->length;
}

static inline struct accessor qp_accessor(const struct engine_qp *qp)
{
	return (struct accessor){ qp->engine, qp->device, qp->domain, qp->number, qp->unpaged };
}

static inline void qp_refill_retries(struct engine_qp *qp)
{
	qp->requester.retries_left = qp->attr.retry_cnt;
	qp->requester.rnr_retries_left = qp->attr.rnr_retry;
}

/* The local ACK timeout in nanoseconds; 0 if it waits for ever. */
static inline uint64_t qp_ack_timeout(const struct engine_qp *qp)
{
	return qp->attr.timeout ? UINT64_C(4096) << qp->attr.timeout : 0;
}

/* The link for a connected QP's requests. See route_link(). */
static inline struct link *qp_link(struct engine_qp *qp)
{
	struct route *route = &qp->requester.route;

	if (unlikely(!route_is_known(route)))
		*route = route_find(qp->engine, &qp->attr.ah_attr.grh.dgid, qp->attr.dest_qp_num);
	return route_link(qp->engine, qp->device, route);
}

/* Adds to the port's counter, and to the QP's if it is a per-QP statistic. */
static inline void qp_count(const struct engine_qp *qp, enum stat_id id, uint64_t amount)
{
	stat_add(&qp->port_stats[id], amount);
	if (id < QP_STAT_COUNT)
		stat_add(&qp->record->stats[id], amount);
}

/* complete.c */

/*
 * Retires `work`, the oldest request of the send queue, with a completion if it is signaled or has
 * failed. A failure also stops the queue and flushes the rest.
 */
void qp_complete_send(struct engine_qp *qp, const struct work_request *work,
		      enum ibv_wc_status status);

/* The same, for a caller that has not read the request. */
void qp_complete_oldest(struct engine_qp *qp, enum ibv_wc_status status);

/* Retires the requests before `position`, which have all been sent and are unsignaled. */
static inline void qp_retire_unsignaled(struct engine_qp *qp, uint16_t position)
{
	qp->requester.oldest.position = qp->requester.begun = position;
}

/* Sets the completion's QP number and user index, and writes it. A failure usually fails the QP. */
void qp_complete_receive_from(struct engine_qp *qp, const struct receive_queue *queue,
			      struct completion *completion);

static inline void qp_complete_receive(struct engine_qp *qp, struct completion *completion)
{
	qp_complete_receive_from(qp, qp->rq, completion);
}

/* The QP's receive queue or, for an XRC target, the SRQ of that number in its domain. Or NULL. */
struct receive_queue *qp_receive_queue(const struct engine_qp *qp, uint32_t xrc_srq);

/* Moves the QP to the error state and flushes its queues. */
void qp_fail(struct engine_qp *qp);

/* The same for a cause other than a request, with IBV_EVENT_QP_FATAL. */
void qp_fail_fatally(struct engine_qp *qp);

/* Raises an asynchronous event that says that the QP has failed. */
void qp_raise_fatal(struct engine_qp *qp, enum ibv_event_type event);

/* Completes with IBV_WC_WR_FLUSH_ERR all that is posted to a stopped queue. */
bool qp_flush(struct engine_qp *qp);
