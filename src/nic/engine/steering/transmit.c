/*
 * Sends the frames of a raw packet QP. A frame is steered, and so counted, as soon as it is seen.
 * Slow receivers hold back its completion instead, which paces the sender just as well.
 */
#include <linux/if_ether.h>

#include "nic/engine/buffers.h"
#include "nic/engine/steering/checksum.h"
#include "nic/engine/steering/deliver.h"
#include "nic/engine/steering/raw.h"
#include "nic/engine/steering/switch.h"

#define BATCH_BYTES (64 * 1024)

static struct batch {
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

/* Leaves `next` after the requests that were sent. A failure is that of the request there. */
static enum ibv_wc_status send_batch(struct engine_qp *qp, uint16_t end)
{
	uint16_t position = qp->requester.next.position;
	enum ibv_wc_status status = IBV_WC_SUCCESS;
	struct work_request work;
	uint64_t bytes = 0;

	batch.count = batch.used = 0;
	while (position != end && batch.count < KEY_BATCH && batch.used < BATCH_BYTES) {
		qp->sq->ops->read(qp->sq, position, &work);
		status = add_frame(qp, &work);
		if (unlikely(status != IBV_WC_SUCCESS))
			break;
		position = work.next;
		bytes += work.buffers.length;
	}
	if (batch.count && port_send(qp->device, qp->raw.context_id, batch.frames, batch.count))
		return IBV_WC_GENERAL_ERR;
	member_count(qp->device, STAT_RAW_XMIT_PACKETS, batch.count);
	member_count(qp->device, STAT_RAW_XMIT_BYTES, bytes);
	/* A looped-back frame can fail the QP, which flushes its queue. */
	if (qp->attr.qp_state == IBV_QPS_RTS)
		qp->requester.next.position = position;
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

bool raw_transmit(struct engine_qp *qp)
{
	uint16_t end = qp->sq->ops->end(qp->sq);
	bool worked = qp->requester.next.position != end;

	while (qp->attr.qp_state == IBV_QPS_RTS && qp->requester.next.position != end) {
		enum ibv_wc_status status = send_batch(qp, end);

		if (unlikely(status != IBV_WC_SUCCESS)) {
			complete_sent(qp);
			if (qp->attr.qp_state == IBV_QPS_RTS)
				complete_oldest(qp, status);
		}
	}
	if (!wires_overflowing())
		return complete_sent(qp) || worked;
	if (qp->requester.oldest.position != qp->requester.next.position)
		qp_retry_later(qp);
	return worked;
}
