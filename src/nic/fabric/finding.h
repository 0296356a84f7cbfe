/*
 * Findings: why something failed, or what worked here and would not on an adapter. They are kept in
 * one list in the fabric, and count for the runs of both processes that they concern.
 *
 * The calls that report take the fabric's lock, and are for the slow path. They never wait for a
 * stopped process: a finding is then printed and counted, but not kept.
 */
#pragma once

#include "nic/fabric/process.h"
#include "nic/finding.h"

#define FINDING_CAUSE_SIZE 288
#define FINDING_REQUEST_SIZE 24

enum finding_stage {
	FINDING_FINAL,
	/* A QP or a connection is still waiting. The finding stands unless it is withdrawn. */
	FINDING_PENDING,
	/* A responder reports it. The requester will add its work request with finding_claim(). */
	FINDING_UNCLAIMED,
};

struct finding {
	enum finding_kind kind;
	enum finding_stage stage;
	uint32_t device;		   /* or NO_DEVICE */
	uint32_t qp, peer_qp;		   /* the requester and the responder; each may be 0 */
	bool qp_is_remote, peer_is_remote; /* on another node, so its number means nothing here */
	const char *request;		   /* such as "write"; or NULL */
	bool has_wr_id;
	uint64_t wr_id;
};

/*
 * Records a finding, and logs or prints it. The cause is a clause, with the way out if there is
 * one. Returns whether it was kept.
 */
__attribute__((cold, format(printf, 2, 3))) bool finding_report(const struct finding *finding,
								const char *cause, ...);

/* The same for one that concerns this process and no QP. */
#define finding_note(its_kind, its_device, ...)                                                    \
	finding_report(&(struct finding){ .kind = (its_kind), .device = (its_device) }, __VA_ARGS__)

/* Whether this process runs under --check, and so refuses what an adapter would. */
static inline bool checking(void)
{
	return this_process && this_process->checked;
}

/* Removes the pending finding of one of this process's QPs. False: try again later. */
bool finding_withdraw(uint32_t qp);

/* Prints a QP's pending finding under --check, since the QP may go on retrying for ever. */
void finding_show_pending(uint32_t qp);

/* Makes a QP's pending finding final, when the QP has stopped retrying. */
void finding_settle(uint32_t qp);

/*
 * A connection has no QP to be found by, so these take the cause of one of this process's pending
 * findings. Those with the same cause are printed, and withdrawn, in one line for all. Unlike the
 * calls above, they wait for the lock.
 */
void finding_show_by_cause(const char *cause);
/* `waiter` completes "the wait of ... has ended", which is printed if the finding was. */
void finding_withdraw_by_cause(const char *cause, const char *waiter);
/* Makes it final, with a new cause, and does not print it again. False: there is none. */
bool finding_settle_by_cause(const char *cause, const char *final_cause);

/* Adds the work request to what the responder has reported for that QP. False if nothing. */
bool finding_claim(const struct finding *request);

const char *finding_kind_name(enum finding_kind kind);

/* The rest is for readers, and needs the lock. */

struct finding_party {
	struct identity process; /* all zeroes if it is not known */
	uint32_t qp;
	uint32_t run;
	bool is_remote;
	bool allowed; /* by its run's --allow */
	bool shown;   /* the process has printed it */
};

struct finding_record {
	struct fabric_node node;
	enum finding_kind kind;
	enum finding_stage stage;
	uint64_t count;
	uint64_t time; /* of the latest */
	uint32_t device;
	struct finding_party parties[2]; /* the requester, then its peer */
	bool has_wr_id;
	uint64_t wr_id;
	char request[FINDING_REQUEST_SIZE];
	char cause[FINDING_CAUSE_SIZE];
};

/* From the newest, which NULL gives, to the oldest. */
struct finding_record *finding_next(const struct finding_record *record);

/* Formats the finding's message, with pids as this process sees them. */
void finding_format(const struct finding_record *record, char text[static FINDING_MESSAGE_SIZE]);

/* The run is ending, and its findings go on counting for its parent. */
void findings_hand_over(uint32_t run, uint32_t parent);
