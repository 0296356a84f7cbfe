/*
 * Sends the frames of a raw packet QP. A frame is steered, and so counted, as soon as it is seen.
 * Slow receivers hold back its completion instead, which paces the sender just as well.
 */
#include <linux/if_ether.h>

#include "nic/engine/buffers.h"
#include "nic/engine/fault/fault.h"
#include "nic/engine/steering/checksum.h"
#include "nic/engine/steering/deliver.h"
#include "nic/engine/steering/raw.h"
#include "nic/engine/steering/switch.h"

#define BATCH_BYTES (64 * 1024)

static struct batch {
	struct work_request requests[KEY_BATCH];
	struct frame frames[KEY_BATCH];
	unsigned int count;
	uint32_t used;
	_Alignas(CACHE_LINE) uint8_t bytes[BATCH_BYTES + MAX_FRAME_SIZE];
} batch;

static enum ibv_wc_status add_frame(const struct engine_qp *qp, const struct work_request *work)
{
	const struct accessor who = qp_accessor(qp);
	uint8_t *data = batch.bytes + batch.used;
	uint64_t length = work->buffers.length;

	if (unlikely(work->opcode != WORK_SEND || work->flags & WORK_IMMEDIATE))
		return work->opcode == WORK_NOP ? IBV_WC_SUCCESS : IBV_WC_LOC_QP_OP_ERR;
	if (length < ETH_HLEN || length > MAX_FRAME_SIZE)
		return IBV_WC_LOC_LEN_ERR;
	if (!buffers_gather(&who, &work->buffers, 0, data, length))
		return IBV_WC_LOC_PROT_ERR;
	if (work->flags & (WORK_L3_CHECKSUM | WORK_L4_CHECKSUM))
		checksum_fill(data, length, work->flags);
	batch.frames[batch.count++] = (struct frame){ data, length, length, FRAME_LINK_ETHERNET };
	batch.used += align_up(length, CACHE_LINE);
	return IBV_WC_SUCCESS;
}

/* Reads them all before any payload is touched, so that the cache misses overlap. */
static unsigned int read_requests(const struct send_queue *sq, uint16_t position, uint16_t end)
{
	unsigned int count = 0;
	uint64_t bytes = 0;

	sq->ops->prefetch(sq, position, end);
	while (position != end && count < KEY_BATCH && bytes < BATCH_BYTES) {
		struct work_request *work = &batch.requests[count++];

		sq->ops->read(sq, position, work);
		__builtin_prefetch(u64_to_pointer(work->buffers.segments[0].address));
		position = work->next;
		bytes += align_up(work->buffers.length, CACHE_LINE);
	}
	return count;
}

/* Completes them now if none is held back; complete_sent() would have to read them again. */
static void note_sent(struct engine_qp *qp, unsigned int count)
{
	bool held =
		qp->requester.oldest.position != qp->requester.next.position || wires_overflowing();

	/* A looped-back frame or a full CQ can fail the QP, which flushes its queue. */
	for (unsigned int i = 0; i < count && qp->attr.qp_state == IBV_QPS_RTS; i++) {
		qp->requester.next.position = batch.requests[i].next;
		if (!held)
			qp_complete_send(qp, &batch.requests[i], IBV_WC_SUCCESS);
	}
}

/* Leaves `next` after the requests that were sent. A failure is that of the request there. */
static enum ibv_wc_status send_batch(struct engine_qp *qp, uint16_t end, uint64_t lost)
{
	unsigned int count = read_requests(qp->sq, qp->requester.next.position, end), good;
	enum ibv_wc_status status = IBV_WC_SUCCESS;
	uint64_t bytes = 0;

	batch.count = batch.used = 0;
	for (good = 0; good < count; good++) {
		status = add_frame(qp, &batch.requests[good]);
		if (unlikely(status != IBV_WC_SUCCESS))
			break;
		bytes += batch.requests[good].buffers.length;
	}
	if (batch.count &&
	    port_send(qp->device, qp->raw.context_id, batch.frames, batch.count, lost))
		return IBV_WC_GENERAL_ERR;
	member_count(qp->device, STAT_RAW_XMIT_PACKETS, batch.count);
	member_count(qp->device, STAT_RAW_XMIT_BYTES, bytes);
	note_sent(qp, good);
	return status;
}

static void complete_oldest(struct engine_qp *qp, enum ibv_wc_status status)
{
	struct work_request work;

	qp->sq->ops->read(qp->sq, qp->requester.oldest.position, &work);
	qp_complete_send(qp, &work, status);
}

static bool complete_sent(struct engine_qp *qp)
{
	uint16_t first = qp->requester.oldest.position;

	while (qp->attr.qp_state == IBV_QPS_RTS &&
	       qp->requester.oldest.position != qp->requester.next.position)
		complete_oldest(qp, IBV_WC_SUCCESS);
	return qp->requester.oldest.position != first;
}

/* Cuts the batch down to one frame. False if that one may not be sent now. */
static bool consult_faults(struct engine_qp *qp, uint16_t *end, uint64_t *lost)
{
	struct work_request work;
	enum fate fate;

	if (!wires_overflowing())
		complete_sent(qp);
	if (qp->attr.qp_state != IBV_QPS_RTS)
		return false;
	qp->sq->ops->read(qp->sq, qp->requester.next.position, &work);
	fate = work.opcode == WORK_NOP ? FATE_PASS : fault_judge_unreliable(qp, &work);
	*end = work.next;
	*lost = fate == FATE_LOST;
	return fate != FATE_LATE && qp->attr.qp_state == IBV_QPS_RTS;
}

bool raw_transmit(struct engine_qp *qp)
{
	uint16_t first = qp->requester.next.position, end = qp->sq->ops->end(qp->sq);
	bool worked;

	while (qp->attr.qp_state == IBV_QPS_RTS && qp->requester.next.position != end) {
		enum ibv_wc_status status;
		uint16_t batch_end = end;
		uint64_t lost = 0;

		if (unlikely(qp->faults) && !consult_faults(qp, &batch_end, &lost))
			break;
		status = send_batch(qp, batch_end, lost);
		if (unlikely(status != IBV_WC_SUCCESS)) {
			complete_sent(qp);
			if (qp->attr.qp_state == IBV_QPS_RTS)
				complete_oldest(qp, status);
		}
	}
	worked = qp->requester.next.position != first;
	if (!wires_overflowing())
		return complete_sent(qp) || worked;
	if (qp->requester.oldest.position != qp->requester.next.position)
		qp_retry_later(qp);
	return worked;
}
