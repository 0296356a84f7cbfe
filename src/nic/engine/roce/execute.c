/* The responder's operations: carries out a request, if it is allowed. */
#include <string.h>

#include "nic/engine/memory/buffers.h"
#include "nic/engine/roce/transport.h"

static bool hold_receive_request(struct request *request)
{
	struct responder *responder = &request->qp->responder;

	if (responder->holds_request)
		return true;
	if (unlikely(!request->queue || !receive_queue_take(request->queue, &responder->position)))
		return false;
	responder->holds_request = true;
	responder->xrc_srq = request->packet->xrc_srq;
	return true;
}

static enum syndrome fail_receive(struct request *request, enum ibv_wc_status status,
				  enum syndrome syndrome)
{
	request->receive_status = status;
	return syndrome;
}

static enum syndrome execute_send(struct request *request)
{
	const struct responder *responder = &request->qp->responder;
	const struct packet *packet = request->packet;
	struct accessor owner = request->who;
	struct buffer_list buffers;

	if (unlikely(!hold_receive_request(request)))
		return SYNDROME_RNR_NAK;
	owner.domain = request->queue->domain;
	request->queue->ops->read(request->queue, responder->position, &buffers);
	if (unlikely((uint64_t)responder->offset + packet->length >
		     MIN(buffers.length, MAX_MESSAGE_SIZE)))
		return fail_receive(request, IBV_WC_LOC_LEN_ERR, SYNDROME_NAK_INVALID_REQUEST);
	if (unlikely(!buffers_scatter(&owner, &buffers, responder->offset, request->data,
				      packet->length)))
		return fail_receive(request, IBV_WC_LOC_PROT_ERR, SYNDROME_NAK_REMOTE_OPERATION);
	if (unlikely(request->traits & HAS_IETH) &&
	    !memory_invalidate_key(&request->who, packet->immediate))
		return fail_receive(request, IBV_WC_LOC_ACCESS_ERR, SYNDROME_NAK_REMOTE_ACCESS);
	return SYNDROME_ACK;
}

static struct segment reth_segment(const struct packet *packet)
{
	return (struct segment){
		.address = packet->reth.address,
		.length = packet->reth.length,
		.key = packet->reth.key,
	};
}

/* An empty write or read names no memory, so its key is not checked. */
static enum syndrome execute_write(struct request *request)
{
	struct responder *responder = &request->qp->responder;
	uint64_t end = (uint64_t)responder->offset + request->packet->length;
	bool has_immediate = request->traits & HAS_IMMEDIATE;

	if (request->traits & IS_FIRST)
		responder->target = reth_segment(request->packet);
	if (unlikely(request->traits & IS_LAST ? end != responder->target.length
					       : end >= responder->target.length))
		return SYNDROME_NAK_INVALID_REQUEST;
	if (has_immediate && unlikely(!hold_receive_request(request)))
		return SYNDROME_RNR_NAK;
	if (likely(memory_write(&request->who, &responder->target, IBV_ACCESS_REMOTE_WRITE,
				responder->offset, request->data, request->packet->length)))
		return SYNDROME_ACK;
	return fail_receive(request, has_immediate ? IBV_WC_LOC_ACCESS_ERR : IBV_WC_SUCCESS,
			    SYNDROME_NAK_REMOTE_ACCESS);
}

enum syndrome execute_read(const struct request *request, uint32_t offset,
			   const struct packet *response, void **payload)
{
	const unsigned int rights = IBV_ACCESS_REMOTE_READ;
	const struct segment source = reth_segment(request->packet);
	struct link *link = request->rx->link;
	bool done;

	if (can_send_in_place(request->qp, link, response)) {
		*payload = NULL;
		done = link->ops->encode_in_place(
			link, response,
			&(struct memory_source){ &request->who, &source, rights, offset });
	} else {
		done = memory_read(&request->who, &source, rights, offset, *payload,
				   response->length);
	}
	return done ? SYNDROME_ACK : SYNDROME_NAK_REMOTE_ACCESS;
}

static enum syndrome check_read(const struct request *request)
{
	const struct segment segment = reth_segment(request->packet);

	return memory_permits(&request->who, &segment, IBV_ACCESS_REMOTE_READ)
		       ? SYNDROME_ACK
		       : SYNDROME_NAK_REMOTE_ACCESS;
}

static enum syndrome execute_atomic(struct request *request)
{
	const struct packet *packet = request->packet;
	struct responder *responder = &request->qp->responder;
	const struct segment target = { packet->reth.address, sizeof(uint64_t), packet->reth.key,
					false };
	struct atomic_payload operands;

	if (target.address % sizeof(uint64_t))
		return SYNDROME_NAK_INVALID_REQUEST;
	memcpy(&operands, request->data, sizeof(operands));
	if (!memory_atomic(
		    &request->who, &target,
		    (packet->opcode & OP_MASK) == OP_FETCH_ADD ? WORK_FETCH_ADD : WORK_COMPARE_SWAP,
		    be64toh(operands.compare), be64toh(operands.swap_or_add), &request->original))
		return SYNDROME_NAK_REMOTE_ACCESS;
	responder->atomics[responder->atomics_done++ % MAX_RD_ATOMIC] =
		(struct atomic_result){ packet->psn, request->original };
	return SYNDROME_ACK;
}

bool execute_recall_atomic(struct request *request)
{
	const struct responder *responder = &request->qp->responder;

	for (uint64_t age = 1; age <= MIN(responder->atomics_done, MAX_RD_ATOMIC); age++) {
		const struct atomic_result *result =
			&responder->atomics[(responder->atomics_done - age) % MAX_RD_ATOMIC];

		if (result->psn == request->packet->psn) {
			request->original = result->original;
			return true;
		}
	}
	return false;
}

enum syndrome execute_request(struct request *request)
{
	if (request->traits & IS_FIRST)
		request->qp->responder.offset = 0;
	if (request->traits & IS_SEND)
		return execute_send(request);
	if (request->traits & IS_WRITE)
		return execute_write(request);
	if (request->traits & IS_READ)
		return check_read(request);
	return execute_atomic(request);
}

unsigned int rights_needed(unsigned int traits)
{
	return (traits & IS_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0) |
	       (traits & IS_READ ? IBV_ACCESS_REMOTE_READ : 0) |
	       (traits & IS_ATOMIC ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

static unsigned int rights_granted(const struct engine_qp *qp)
{
	/* With no resources for them, a QP serves neither reads nor atomic operations. */
	return qp->attr.qp_access_flags &
	       (qp->attr.max_dest_rd_atomic ? ~0u : IBV_ACCESS_REMOTE_WRITE);
}

bool request_fits_mtu(const struct request *request)
{
	const struct packet *packet = request->packet;
	uint32_t length = request->traits & IS_READ ? packet->reth.length : packet->length;

	return run_fits_mtu(packet, length, request->qp->attr.path_mtu);
}

enum syndrome execute_check(struct request *request)
{
	struct engine_qp *qp = request->qp;

	request->queue = qp_receive_queue(qp, request->packet->xrc_srq);
	request->who = qp_accessor(qp);
	if (unlikely(qp->type == IBV_QPT_XRC_RECV)) {
		if (!request->queue)
			return SYNDROME_NAK_INVALID_REQUEST;
		request->who.domain = request->queue->domain;
	}
	if (unlikely(!(request->traits & KIND_MASK) || !request_fits_mtu(request) ||
		     rights_needed(request->traits) & ~rights_granted(qp)))
		return SYNDROME_NAK_INVALID_REQUEST;
	return SYNDROME_ACK;
}
