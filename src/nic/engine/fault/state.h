/* What the files of this folder share. */
#pragma once

#include "nic/engine/fault/fault.h"
#include "nic/fabric/fault.h"

/* How far a fault has got with one QP, or with a process's reads. */
struct tally {
	const struct fault_record *record; /* this process's copy */
	uint32_t id;
	uint64_t passed; /* messages that have gone by for good */
	uint64_t hits;
};

/* Things that wait their turn, and then their time. */
struct hold {
	struct list waiting;
	size_t bytes;
	uint64_t last_due;
	struct timer timer;
	struct engine_qp *qp;
};

struct sending {
	uint16_t unjudged; /* the position of the first request that has not got through yet */
	bool blocked;	   /* that one has been lost, so those after it will be sent again */
	uint16_t blocked_position;
	uint32_t tries;

	/* The transmission in progress, which may take many calls. */
	bool ruled;
	uint16_t position;
	uint8_t attempt;
	struct ruling ruling;
	uint64_t due;
};

struct receiving {
	uint32_t tries;
	bool ruled; /* a request comes again if it finds no buffer */
	uint32_t psn;
	enum fate fate;
};

struct qp_faults {
	struct tally *tallies;
	unsigned int count;
	struct sending sending;
	struct receiving receiving;
	struct hold requests, answers;
	struct list sightings;
};

/* follow.c */

/* Gives the QP its `faults`, if it has none. False: out of memory. */
bool faults_attach(struct engine_qp *qp);
bool fault_is_set(uint32_t id);
void fault_count(uint32_t id, unsigned int device, uint64_t times);

/* judge.c */

/* Whether the message after those that have passed is hit, on its try of that number. */
bool tally_is_hit(const struct tally *tally, uint64_t identity, uint32_t tries);

/* incident.c. These count what they strike. The second is for one that a message has set off. */
void incident_strike_all(const struct fault_record *record);
void incident_strike(const struct fault_record *record, struct engine_qp *qp);

/* hold.c */
void holds_init(struct engine_qp *qp);
bool holds_are_empty(const struct qp_faults *faults);
void holds_discard(struct qp_faults *faults);
/* Lets go at once what waits for a fault that has been cleared. */
void holds_review(struct qp_faults *faults);

/* Since when the unreliable request at that position has been waiting. */
uint64_t hold_posting_time(struct engine_qp *qp, uint16_t position);
/* Whether the request in progress has to wait on. If so, the QP is resumed when it is due. */
bool hold_send_queue(struct engine_qp *qp);
