/* What the files of this folder share. */
#pragma once

#include "nic/engine/fault/fault.h"
#include "nic/fabric/fault.h"

/* One fault's counts for one QP, or for a process's counter reads, commands or MADs. */
struct fault_counter {
	const struct fault_record *record; /* this process's copy */
	uint32_t id;
	uint64_t passed; /* messages that have gone by, and will not be matched again */
	uint64_t hits;
};

/* What the faults that hit a message do to it. */
struct fault_match {
	enum filter_action action;
	struct response_delay delay;
};

/* Packets that a delay fault holds, in sending order, each with its release time. */
struct delay_queue {
	struct engine_qp *qp;
	struct list packets;
	size_t bytes;
	struct timer timer;
	void (*deliver)(struct engine_qp *qp, const struct packet *packet, const uint8_t *data);
};

struct egress_filter {
	/* A reliable QP's messages from this PSN on have not got past the faults yet. */
	uint32_t unmatched_psn;
	bool has_unmatched_psn;
	bool dropped;	   /* that message was dropped, so later ones will be retransmitted */
	uint32_t attempts; /* how often it was dropped */

	/* The message that is being sent, whose later packets are treated as its first was. */
	struct fault_match match;
	uint32_t next_psn;
	uint64_t release_time;
	bool waiting; /* it is unreliable, and delayed in the send queue */
};

struct ingress_filter {
	uint32_t attempts;
	/*
	 * A request that found no receive buffer is retransmitted, and must not be matched twice.
	 */
	bool matched;
	uint32_t psn;
	enum filter_action action;
};

struct qp_faults {
	struct fault_counter *counters;
	unsigned int count;
	struct egress_filter egress;
	struct ingress_filter ingress;

	struct delay_queue requests, responses;
	struct link delay_link;		 /* what is sent on it goes into `requests` */
	struct delayed_packet *reserved; /* from reserve() on that link */
	struct list post_times;
};

/* table.c */

/* Gives the QP its `faults`, if it has none. False: out of memory. */
bool faults_attach(struct engine_qp *qp);
void fault_count(uint32_t id, unsigned int device, uint64_t times);

/* filter.c */

/* Whether the fault hits the message after those that have passed, on that attempt to send it. */
bool fault_hits(const struct fault_counter *counter, uint64_t qp_identity, uint32_t attempt);

/* incident.c. These count what they hit. The second is for an incident that a message triggers. */
void incident_apply_to_all(struct engine *engine, const struct fault_record *record);
void incident_apply(const struct fault_record *record, struct engine_qp *qp);

/* delay.c */
void delays_init(struct engine_qp *qp);
bool delays_are_empty(const struct qp_faults *faults);
void delays_discard(struct qp_faults *faults);

/* Releases at once what waits for a fault that has been cleared. */
void delays_review(struct qp_faults *faults);

/* Whether the delay queue can take this request now. If not, the QP will be resumed. */
bool delay_has_room(const struct engine_qp *qp, const struct packet *request);

/* When an unreliable QP's next request was posted, as nearly as that is known. */
uint64_t delay_post_time(struct engine_qp *qp);

/* Whether that request must keep waiting. If so, the QP is rescheduled at its release time. */
bool delay_send_queue(struct engine_qp *qp);

/* Marks the QP and its peer as hit, so that the failures that follow are not findings. */
void fault_mark_qp(struct engine_qp *qp, enum fault_kind kind);
