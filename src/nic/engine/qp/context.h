/* The part of a QP's context that its transport keeps, as requester and as responder. */
#pragma once

#include "nic/engine/base/queues.h"
#include "nic/engine/link/links.h"

#define MAX_RD_ATOMIC 16

/* A packet in the send queue: its request's position, its byte offset in that request, its PSN. */
struct send_cursor {
	uint16_t position;
	uint32_t offset;
	uint32_t psn;
};

struct requester {
	struct send_cursor oldest; /* the first that is not acknowledged */
	struct send_cursor next;   /* the first to send; a retry moves it back to `oldest` */
	uint16_t begun;		   /* the position after the last request that was ever started */
	bool oldest_is_sent;	   /* it completes once its queued copies have left */

	/* The rest is for connected QPs. */
	struct route route;
	uint32_t link_position; /* after its last packet */
	uint32_t new_psn;	/* the first that has never been sent */
	uint32_t ack_due_psn;	/* after the last packet sent that requires a response */
	unsigned int reads_due; /* read and atomic requests whose response is not complete */
	uint8_t retries_left, rnr_retries_left;
	bool repairing_gap; /* it is retransmitting after a gap, and ignores further NAKs for it */

	/* The most packets unacknowledged, after a timeout between nodes. 0: no such limit. */
	uint32_t congestion_window;
	uint32_t acknowledged; /* packets, since congestion_window last grew */

	struct timer timer;
	uint32_t timed_psn;    /* `oldest` when the timer was started */
	uint64_t ack_deadline; /* the timer may expire earlier, to diagnose the wait */
	bool paused;	       /* it sends nothing until the timer expires */

	bool after_rnr_nak;	  /* it is retransmitting after an RNR NAK */
	bool lost_long_packet;	  /* see adapter_limits.c, also for the next three */
	uint8_t peers_read_limit; /* 0 until it has been looked up */
	bool has_excess_read;
	uint16_t excess_read;

	bool peer_is_checked; /* see check_peer() in roce/retry.c */
	bool has_sent;	      /* anything, since it was created */
	bool time_wait;	      /* responses to what it sent before a reset may still arrive */
};

struct atomic_result {
	uint32_t psn;
	uint64_t original;
};

struct responder {
	uint32_t expected_psn;
	uint32_t psns_executed; /* how many PSNs before that one count as duplicates */
	uint32_t msn;		/* messages finished */
	bool established;	/* a request has arrived */
	bool nak_sent;		/* later PSNs are silently dropped until the expected one arrives */
	bool mismatch_reported;
	bool replaying_read; /* the read in progress is a duplicate */
	bool read_continues; /* the last request was a part of a long read, and not its last */

	/* The message whose First has arrived, and whose Last has not. */
	unsigned int message_kind; /* IS_SEND or IS_WRITE; 0 between messages */
	uint32_t offset;
	struct segment target; /* a write's RETH */
	bool holds_request;    /* it has taken the receive request at `position` */
	uint16_t position;
	uint32_t xrc_srq;

	/*
	 * Saved results, so that a duplicate atomic request gets its response without running
	 * again.
	 */
	struct atomic_result atomics[MAX_RD_ATOMIC];
	uint64_t atomics_done;
};
