/*
 * Injected faults, as a filter between a QP and its link. A QP has `faults` only while one applies
 * to it, so the data path tests that pointer and nothing else. A fault only drops, delays or
 * refuses packets, and the ordinary transport does the rest. Calls need the engine's lock unless
 * they say otherwise.
 */
#pragma once

#include "nic/engine/qp/qp.h"
#include "nic/fault.h"

enum filter_action {
	FILTER_PASS,
	FILTER_DROP,
	FILTER_DELAY,
	FILTER_RNR,
	FILTER_DENY_ACCESS,
};

/* table.c */

int faults_open(struct engine *engine);
void faults_close(struct engine *engine);

/* Starts applying the fabric's faults; takes the lock. `raise` is called with device events. */
void faults_follow(struct engine *engine,
		   void (*raise)(unsigned int device, enum ibv_event_type event));
void faults_catch_up(struct engine *engine);
bool fault_is_set(const struct engine *engine, uint32_t id);

/* Whether the table may change without a wake-up, as when a run that has faults is killed. */
bool faults_need_polling(const struct engine *engine);

/* The first attaches matching faults to a new or reset QP. The second detaches them all. */
void faults_update_qp(struct engine_qp *qp);
void faults_detach(struct engine_qp *qp);

/* Whether a fault fails this read of flow counters. Call it without the lock. */
bool fault_fails_read(struct engine *engine, unsigned int device);

/* The same for a command that makes an object. */
bool fault_fails_command(struct engine *engine, enum fault_kind kind, unsigned int device);

/* Whether a fault of that kind hits the MAD that this process is about to send. */
bool fault_hits_mad(struct engine *engine, enum fault_kind kind, unsigned int device);

/* filter.c. Call each once per packet, when there is room for it. A fault may fail the QP. */

/*
 * Returns the link on which to send a connected QP's request: `link` itself, the black hole or the
 * QP's delay queue. NULL: do not send it now; the QP will be rescheduled, or has failed.
 */
struct link *fault_filter_request(struct engine_qp *qp, struct link *link,
				  const struct packet *request);

/*
 * For the next message of an unreliable QP. FILTER_DELAY leaves it in the send queue, since the
 * program may exit once it completes; the QP will be rescheduled, or has failed.
 */
enum filter_action fault_filter_unreliable(struct engine_qp *qp);

/* For a request that has arrived in sequence. */
enum filter_action fault_filter_incoming(struct engine_qp *qp, const struct packet *request);

/* Sends a response for which the link has room, unless a fault drops it. */
void fault_send_response(struct engine_qp *qp, struct link *link, const struct packet *response,
			 bool is_new);

/* delay.c */

/* Queues a response that is delayed, or behind a delayed one, for `deliver`. False: not queued. */
bool fault_delay_response(struct engine_qp *qp, const struct rx_packet *rx,
			  void (*deliver)(struct engine_qp *qp, const struct packet *response,
					  const uint8_t *data));

enum delay_state {
	NOTHING_DELAYED,
	DELAYED_WITHIN_TIMEOUT, /* must not cause a timeout, however slow the machine is */
	DELAYED_PAST_TIMEOUT,
};

/* What is happening to the oldest of a reliable QP's delayed requests and responses. */
enum delay_state fault_delay_state(const struct engine_qp *qp);
