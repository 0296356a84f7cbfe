/*
 * What the engine notes of work requests as they are posted. A WQE does not hold the program's
 * wr_id, so that is taken from the hooked post call, for findings and the trace.
 *
 * Under --check a request is also carried out later than its post call, as by an adapter
 * (defer.c), and its payload is compared with what it was when it was posted (digest.c).
 * All calls need the engine's lock.
 */
#pragma once

#include "nic/engine/base/queues.h"

struct engine_qp;

/* What a post call says about the requests that it has just added. */
struct post_call {
	const struct ibv_send_wr *first, *end; /* of ibv_post_send(); `end` is bad_wr, or NULL */
	const uint64_t *last_wr_id;	       /* of ibv_wr_complete(), which has only the last */
	int error;			       /* what the call returns */
};

struct post_note {
	uint64_t wr_id;
	uint32_t keys_retired; /* the engine's `keys_retired` when it was posted */
	uint16_t position;
	bool is_used;
	bool has_wr_id;
	bool has_digest;

	/* What completing it takes, so that its WQE need not be decoded a second time. */
	bool has_summary;
	uint8_t opcode, flags, driver_code;
	uint16_t next;
	uint32_t length;
};

/* Fletcher's checksum, in lanes of 64 bits. */
struct digest {
	uint64_t sums[8], sums_of_sums[8];
	uint32_t length;
	uint16_t position; /* of the request, if it is being sent */
};

struct qp_posts {
	/* By position, modulo the queue's size. Made at the first post; NULL without memory. */
	struct post_note *sends, *receives;
	uint64_t *digests;

	uint16_t noted;	  /* the position after the last send request that has been noted */
	int ids_due;	  /* WQEs noted whose post calls, in other threads, have not reported yet */
	bool is_deferred; /* requests are sent only up to `released` */
	bool after_fence; /* a read may still be filling the buffers of later requests */
	uint16_t released;
	uint16_t ripe;	       /* `noted` at the last expiry; released at the next */
	struct list node;      /* in the engine's `deferral.qps` */
	struct digest sending; /* of the request that is being sent */
};

/* posts.c */

void posts_init(struct engine_qp *qp);
void posts_reset(struct engine_qp *qp);

/* Notes the new requests of the send queue. `call` is NULL if no hooked call announced them. */
void posts_note_sends(struct engine_qp *qp, const struct post_call *call);
void posts_note_receives(struct engine_qp *qp, const struct ibv_recv_wr *first,
			 const struct ibv_recv_wr *end);

/* These give NULL if it is not known. */
struct post_note *posts_find_send(const struct engine_qp *qp, uint16_t position);
const uint64_t *posts_send_id(const struct engine_qp *qp, uint16_t position);
const uint64_t *posts_receive_id(const struct engine_qp *qp, uint16_t position);

/* defer.c */

void deferral_init(struct engine *engine);

/* Defers the QP's new requests until the calling thread polls, or a timer expires. */
void defer_requests(struct engine_qp *qp);

/* The calling thread has found a CQ empty. */
void deferred_note_poll(struct engine *engine);

/* Lets a QP, or all of them, send all that has been posted. */
void deferred_release(struct engine_qp *qp);
void deferred_release_all(struct engine *engine);

/* digest.c */

/* The checksum of a request's payload as it is now. False if that cannot be read. */
bool digest_buffers(const struct engine_qp *qp, const struct buffer_list *buffers,
		    uint64_t *digest);

/* Adds payload as the next request is sent. At its end, reports a finding if it has changed. */
void digest_compare(struct engine_qp *qp, const struct work_request *work, const void *payload,
		    uint32_t size);
