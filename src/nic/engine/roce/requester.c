/* The requester of a connected QP: turns work requests into packets. */
#include <string.h>

#include "nic/engine/memory/buffers.h"
#include "nic/engine/packet/grh.h"
#include "nic/engine/roce/diagnose.h"

/* What one call may send, so that neither a post call nor the other QPs wait long. */
#define BYTES_PER_CALL (512 * 1024)
/* With more PSNs unacknowledged, a responder could not tell new packets from duplicates. */
#define LARGEST_WINDOW (1u << 23)

enum step {
	STEP_TAKEN,
	STEP_WAIT, /* for a response, for room or for a timer, which resumes the QP */
};

/* Completions are in order, so a request that completes locally waits for all before it. */
static enum step complete_locally(struct engine_qp *qp, const struct work_request *work,
				  enum ibv_wc_status status)
{
	if (qp->requester.oldest.position != qp->requester.next.position)
		return STEP_WAIT;
	qp_complete_send(qp, work, status);
	return STEP_TAKEN;
}

static enum step do_local_work(struct engine_qp *qp, const struct work_request *work)
{
	const struct accessor who = qp_accessor(qp);
	bool done = true;

	if (qp->requester.oldest.position != qp->requester.next.position)
		return STEP_WAIT;
	if (work->opcode == WORK_BIND)
		done = memory_bind_window(&who, &work->binding);
	else if (work->opcode == WORK_INVALIDATE)
		done = memory_invalidate_key(&who, work->immediate);
	return complete_locally(qp, work, done ? IBV_WC_SUCCESS : IBV_WC_MW_BIND_ERR);
}

static enum ibv_wc_status check(const struct engine_qp *qp, const struct work_request *work)
{
	const struct accessor who = qp_accessor(qp);
	bool awaits_data = work_awaits_data(work);

	if (work->opcode == WORK_MALFORMED ||
	    (!qp->ops->reliable && (awaits_data || (work->flags & WORK_REMOTE_INVALIDATE))))
		return IBV_WC_LOC_QP_OP_ERR;
	if (work->buffers.length > MAX_MESSAGE_SIZE ||
	    (awaits_data && work->opcode != WORK_READ && work->buffers.length != sizeof(uint64_t)))
		return IBV_WC_LOC_LEN_ERR;
	/* Copying checks the keys too, but by then earlier segments would have been sent. */
	if (!awaits_data && work->buffers.count > 1 && !buffers_permit(&who, &work->buffers, 0))
		return IBV_WC_LOC_PROT_ERR;
	return IBV_WC_SUCCESS;
}

static bool must_wait_for_reads(const struct engine_qp *qp, const struct work_request *work)
{
	const struct requester *requester = &qp->requester;

	if (likely(!requester->reads_due))
		return false;
	if (requester->next.offset == 0 && (work->flags & WORK_FENCED))
		return true;
	return work_awaits_data(work) && requester->reads_due >= MAX(qp->attr.max_rd_atomic, 1);
}

/* Whether this read exceeds the peer's limit. It stays refused while earlier reads complete. */
static bool is_excess_read(struct engine_qp *qp, const struct work_request *work)
{
	struct requester *requester = &qp->requester;

	if (likely(!work_awaits_data(work)))
		return false;
	if (!requester->has_excess_read && requester->reads_due && refuses_another_read(qp)) {
		requester->has_excess_read = true;
		requester->excess_read = requester->next.position;
	}
	return requester->has_excess_read && requester->excess_read == requester->next.position;
}

/* How many packets the QP may have unacknowledged. */
static uint32_t window_of(const struct engine_qp *qp, const struct link *link)
{
	if (likely(!link->lossy))
		return LARGEST_WINDOW;
	return MIN(link->window / mtu_bytes(qp->attr.path_mtu),
		   qp->requester.congestion_window ? qp->requester.congestion_window
						   : LARGEST_WINDOW);
}

static bool window_is_full(const struct engine_qp *qp, const struct link *link)
{
	return qp->ops->reliable && psn_distance(qp->requester.oldest.psn,
						 qp->requester.next.psn) >= window_of(qp, link);
}

/* Two runs fit a congestion window, so that the second can reveal a loss in the first. */
static uint32_t longest_lossy_run(const struct engine_qp *qp, const struct link *link)
{
	uint32_t window = qp->requester.congestion_window;

	return window ? MIN(link->max_run, MAX(window / 2, 1) * mtu_bytes(qp->attr.path_mtu))
		      : link->max_run;
}

/*
 * How many bytes of the request the next descriptor covers. A responder does not pace a read, so on
 * a lossy link a long one is requested in parts. They end at multiples of `max_run`, so that a
 * retry that starts within a part requests no more than the first request did.
 */
static uint32_t run_length(const struct engine_qp *qp, const struct work_request *work,
			   const struct link *link)
{
	uint32_t offset = qp->requester.next.offset, rest = work->buffers.length - offset;

	if (likely(!link->lossy))
		return work->opcode == WORK_READ ? rest : MIN(rest, link->max_run);
	if (work->opcode == WORK_READ)
		return MIN(rest, link->max_run - offset % link->max_run);
	return MIN(rest, longest_lossy_run(qp, link));
}

/* An ACK is requested at the end of each message, and before the window can fill up. */
static bool asks_for_ack(const struct engine_qp *qp, const struct link *link,
			 const struct packet *packet, unsigned int traits)
{
	uint32_t end = psn_add(packet->psn, packet_count(packet));
	uint32_t interval = link->lossy ? link->ack_interval / charge_per_packet(qp->attr.path_mtu)
					: LARGEST_WINDOW / 2;

	return qp->ops->reliable &&
	       (traits & IS_LAST || unlikely(qp->requester.congestion_window) ||
		psn_distance(qp->requester.ack_due_psn, end) >= interval);
}

static void describe(struct packet *packet, const struct engine_qp *qp,
		     const struct work_request *work, const struct link *link, uint32_t length)
{
	uint32_t offset = qp->requester.next.offset;
	unsigned int traits = IS_FIRST | IS_LAST;
	enum operation operation;

	*packet = (struct packet){
		.dest_qp = qp->attr.dest_qp_num,
		.psn = qp->requester.next.psn,
		.source_qp = qp->number,
		.network_header = qp->network_header,
		.mtu = qp->attr.path_mtu,
		.immediate = work->immediate,
		.xrc_srq = work->remote_srq,
		.reth = { work->remote_address, work->remote_key, work->buffers.length },
	};
	if (work->opcode == WORK_READ) {
		operation = OP_READ_REQUEST;
		packet->reth.address += offset;
		packet->reth.length = length;
	} else if (work_awaits_data(work)) {
		operation = work->opcode == WORK_FETCH_ADD ? OP_FETCH_ADD : OP_COMPARE_SWAP;
		packet->length = sizeof(struct atomic_payload);
	} else {
		traits = (work->opcode == WORK_SEND ? IS_SEND : IS_WRITE) |
			 (offset ? 0 : IS_FIRST) |
			 (offset + length == work->buffers.length ? IS_LAST : 0) |
			 (work->flags & WORK_IMMEDIATE ? HAS_IMMEDIATE : 0) |
			 (work->flags & WORK_REMOTE_INVALIDATE ? HAS_IETH : 0);
		operation = operation_with(traits);
		packet->length = length;
		packet->solicited = traits & IS_LAST && work->flags & WORK_SOLICITED;
	}
	packet->opcode = qp->ops->transport | (unsigned int)operation;
	/* A read is answered in any case, so AckReq is free to mark the last of its parts. */
	packet->ack_request = work->opcode == WORK_READ ? offset + length == work->buffers.length
							: asks_for_ack(qp, link, packet, traits);
}

/* `*payload` is the buffer from link_reserve(). It is set to NULL unless this fills it. */
static bool write_payload(const struct engine_qp *qp, const struct work_request *work,
			  struct link *link, const struct packet *run, void **payload)
{
	const struct accessor who = qp_accessor(qp);
	const struct segment *first = work->buffers.segments;
	uint32_t offset = qp->requester.next.offset;

	if (unlikely(link->discards)) {
		*payload = NULL;
		return work_awaits_data(work) || buffers_permit(&who, &work->buffers, 0);
	}
	if (can_send_in_place(qp, link, run) && work->buffers.count == 1 && !first->is_inline &&
	    !qp->posts.digests) {
		*payload = NULL;
		return link->ops->encode_in_place(
			link, run, &(struct memory_source){ &who, first, 0, offset });
	}
	if (!work_awaits_data(work))
		return buffers_gather(&who, &work->buffers, offset, *payload, run->length);
	if (work->opcode != WORK_READ)
		memcpy(*payload,
		       &(struct atomic_payload){ htobe64(work->atomic.operand),
						 htobe64(work->atomic.compare) },
		       sizeof(struct atomic_payload));
	return true;
}

static void advance(struct engine_qp *qp, const struct work_request *work, uint32_t length,
		    bool ack_requested)
{
	struct requester *requester = &qp->requester;
	struct send_cursor *next = &requester->next;
	uint32_t packets = packets_for(length, qp->attr.path_mtu);

	qp_keep_summary(qp, work);
	if (next->position == requester->begun)
		requester->begun = work->next;
	if (packets >= psn_distance(next->psn, requester->new_psn))
		requester->new_psn = psn_add(next->psn, packets);
	next->psn = psn_add(next->psn, packets);
	next->offset += length;
	atomic_store_explicit(&qp->record->send_psn, next->psn, memory_order_relaxed);
	if (!qp->ops->reliable) {
		if (next->offset == work->buffers.length)
			qp_complete_send(qp, work, IBV_WC_SUCCESS);
		return;
	}

	requester->has_sent = true;
	requester->reads_due += work_awaits_data(work);
	if (ack_requested || work->opcode == WORK_READ)
		requester->ack_due_psn = next->psn;
	if (next->offset == work->buffers.length) {
		next->position = work->next;
		next->offset = 0;
	}
	if (unlikely(!requester->timer.running))
		retry_start_timer(qp);
}

static enum step send_run(struct engine_qp *qp, const struct work_request *work, struct link *link,
			  uint32_t *bytes_sent)
{
	uint32_t length = run_length(qp, work, link);
	struct packet packet;
	void *payload;

	describe(&packet, qp, work, link, length);
	payload = link_reserve(link, &packet);
	if (unlikely(!payload) && (qp->ops->reliable || !link->stalled)) {
		link->ops->wait(link, &qp->sender);
		return STEP_WAIT;
	}
	if (unlikely(!payload || link->discards) && !qp->ops->reliable &&
	    !qp->requester.next.offset)
		report_undeliverable(qp, &qp->attr.ah_attr.grh.dgid, qp->attr.dest_qp_num);
	if (unlikely(!payload) || (unlikely(checking()) && refuses_long_packet(qp, &packet)))
		link = links_black_hole(qp->engine);
	if (unlikely(qp->faults)) {
		link = fault_filter_request(qp, link, &packet);
		if (!link)
			return STEP_WAIT;
		payload = link_reserve(link, &packet);
		if (!payload)
			return complete_locally(qp, work, IBV_WC_GENERAL_ERR);
	}
	if (unlikely(!write_payload(qp, work, link, &packet, &payload)))
		return complete_locally(qp, work, IBV_WC_LOC_PROT_ERR);
	if (unlikely(qp->posts.digests) && payload &&
	    (packet.psn == qp->requester.new_psn || qp->requester.after_rnr_nak))
		digest_compare(qp, work, payload, packet.length);
	port_count_sent(qp, &packet, payload);
	link_send(link, &packet);
	if (!link->lossy)
		qp->requester.link_position = link->position;
	*bytes_sent += (link->discards ? 0 : packet.length) + CACHE_LINE;
	advance(qp, work, length, packet.ack_request);
	return STEP_TAKEN;
}

static enum step take_step(struct engine_qp *qp, uint32_t *bytes_sent)
{
	struct work_request work;
	enum ibv_wc_status status;
	struct link *link;

	qp->sq->ops->read(qp->sq, qp->requester.next.position, &work);
	if (work.opcode == WORK_NOP || work.opcode == WORK_BIND || work.opcode == WORK_INVALIDATE)
		return do_local_work(qp, &work);
	status = qp->requester.next.offset ? IBV_WC_SUCCESS : check(qp, &work);
	if (unlikely(status != IBV_WC_SUCCESS))
		return complete_locally(qp, &work, status);
	if (must_wait_for_reads(qp, &work))
		return STEP_WAIT;
	if (unlikely(is_excess_read(qp, &work)))
		return complete_locally(qp, &work, IBV_WC_REM_INV_REQ_ERR);
	link = qp_link(qp);
	if (unlikely(!link))
		return complete_locally(qp, &work, IBV_WC_GENERAL_ERR);
	if (unlikely(qp->requester.time_wait))
		retry_begin_time_wait(qp);
	if (unlikely(qp->requester.paused || window_is_full(qp, link)))
		return STEP_WAIT;
	return send_run(qp, &work, link, bytes_sent);
}

static bool has_more_to_send(const struct engine_qp *qp)
{
	const struct requester *requester = &qp->requester;

	if (unlikely(requester->paused))
		return false;
	if (likely(qp->attr.qp_state == IBV_QPS_RTS))
		return qp_has_request_at(qp, requester->next.position);
	return qp->attr.qp_state == IBV_QPS_SQD && requester->oldest.position != requester->begun &&
	       requester->next.position != requester->begun;
}

bool requester_transmit(struct engine_qp *qp)
{
	uint32_t bytes_sent = 0;
	bool worked = false;

	while (has_more_to_send(qp)) {
		if (bytes_sent >= BYTES_PER_CALL) {
			qp_schedule(qp);
			break;
		}
		if (take_step(qp, &bytes_sent) != STEP_TAKEN)
			break;
		worked = true;
	}
	return worked;
}
