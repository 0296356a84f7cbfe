/* The responder of a connected QP: keeps requests in sequence, and responds to them. */
#include "nic/engine/packet/grh.h"
#include "nic/engine/roce/diagnose.h"

#define DUPLICATE_WINDOW (1u << 23)
/* How much of a long read one call may send, before other links have their turn. */
#define READ_BYTES_PER_CALL (256 * 1024)

/* It fills the descriptor in place: copying one that has just been written stalls the processor. */
static void describe(struct packet *response, const struct request *request,
		     enum operation operation, uint32_t psn, unsigned int syndrome)
{
	const struct engine_qp *qp = request->qp;

	*response = (struct packet){
		.opcode = qp->ops->transport | (unsigned int)operation,
		.dest_qp = qp->attr.dest_qp_num,
		.psn = psn,
		.source_qp = qp->number,
		.network_header = qp->network_header,
		.mtu = qp->attr.path_mtu,
		.aeth = { syndrome, qp->responder.msn, request->original },
	};
}

/* The link must have room. `is_new` is for faults: false for NAKs and repeated responses. */
static void respond(const struct request *request, const struct packet *response,
		    const void *payload, bool is_new)
{
	struct engine_qp *qp = request->qp;

	port_count_sent(qp, response, payload);
	if (unlikely(qp->faults))
		fault_send_response(qp, request->rx->link, response, is_new);
	else
		link_send(request->rx->link, response);
}

static void send_nak(const struct request *request, uint32_t psn, unsigned int syndrome)
{
	struct packet nak;

	describe(&nak, request, OP_ACKNOWLEDGE, psn, syndrome);
	if (request->qp->ops->reliable)
		respond(request, &nak, NULL, false);
}

/*
 * A burst whose end was lost is sent again, and may lose its end and its AckReq again. So the
 * newest of the duplicates is acknowledged without one.
 */
static bool needs_ack(const struct request *request, bool is_new)
{
	const struct packet *packet = request->packet;

	if (packet->ack_request || request->traits & IS_ATOMIC)
		return true;
	return !is_new && request->rx->link->lossy &&
	       psn_add(packet->psn, packet_count(packet)) == request->qp->responder.expected_psn;
}

static void send_ack(const struct request *request, bool is_new)
{
	const struct packet *packet = request->packet;
	bool is_atomic = request->traits & IS_ATOMIC;
	struct packet ack;

	if (!request->qp->ops->reliable || !needs_ack(request, is_new))
		return;
	describe(&ack, request, is_atomic ? OP_ATOMIC_ACKNOWLEDGE : OP_ACKNOWLEDGE,
		 psn_add(packet->psn, packet_count(packet) - 1), SYNDROME_ACK);
	/* How many ACKs come in mid-message depends on timing, so faults do not number those. */
	respond(request, &ack, NULL, is_new && request->traits & IS_LAST);
}

static void complete_receive(const struct request *request, uint32_t length)
{
	const struct packet *packet = request->packet;
	struct engine_qp *qp = request->qp;
	struct completion completion = {
		.kind = request->traits & IS_WRITE ? COMPLETION_WRITTEN : COMPLETION_RECEIVED,
		.status = request->receive_status,
		.flags = (packet->solicited ? WORK_SOLICITED : 0) |
			 (request->traits & HAS_IMMEDIATE ? WORK_IMMEDIATE : 0) |
			 (request->traits & HAS_IETH ? WORK_REMOTE_INVALIDATE : 0),
		.position = qp->responder.position,
		.length = length,
		.immediate = packet->immediate,
		.source_qp = packet->source_qp,
	};

	qp->responder.holds_request = false;
	qp_complete_receive_from(qp, request->queue, &completion);
}

/*
 * Sends the NAK and fails the QP. Without a receive request to complete in error, it raises an
 * event.
 */
static void fail(const struct request *request, uint32_t psn, enum syndrome syndrome)
{
	struct engine_qp *qp = request->qp;

	count_responder_failure(request);
	send_nak(request, psn, syndrome);
	if (request->receive_status != IBV_WC_SUCCESS) {
		complete_receive(request, 0);
		return;
	}
	qp_fail(qp);
	qp_raise_fatal(qp, syndrome == SYNDROME_NAK_INVALID_REQUEST ? IBV_EVENT_QP_REQ_ERR
								    : IBV_EVENT_QP_ACCESS_ERR);
}

static void refuse(const struct request *request, uint32_t psn, enum syndrome syndrome)
{
	struct engine_qp *qp = request->qp;

	report_refusal(request, syndrome);
	if (syndrome == SYNDROME_NAK_REMOTE_ACCESS)
		qp_count(qp, STAT_RESP_REMOTE_ACCESS_ERRORS, 1);
	qp->responder.nak_sent = true;
	/* UC drops the rest of the message, and keeps its receive request for the next. */
	if (!qp->ops->reliable)
		qp->responder.message_kind = 0;
	if (syndrome == SYNDROME_RNR_NAK) {
		qp_count(qp, STAT_OUT_OF_BUFFER, 1);
		send_nak(request, psn, SYNDROME_RNR_NAK | qp->attr.min_rnr_timer);
	} else if (qp->ops->reliable || (request->receive_status != IBV_WC_SUCCESS &&
					 syndrome != SYNDROME_NAK_REMOTE_ACCESS)) {
		fail(request, psn, syndrome);
	}
}

/* The response that starts `offset` bytes into a read, as long as the link allows. */
static void describe_read_response(struct packet *response, const struct request *request,
				   uint32_t offset)
{
	uint32_t rest = request->packet->reth.length - offset;
	uint32_t length = MIN(rest, request->rx->link->max_run);
	unsigned int traits =
		IS_READ_RESPONSE | (offset ? 0 : IS_FIRST) | (length == rest ? IS_LAST : 0);

	describe(response, request, operation_with(traits),
		 psn_add(request->packet->psn, offset / mtu_bytes(request->qp->attr.path_mtu)),
		 SYNDROME_ACK);
	response->length = length;
}

/* Later requests wait meanwhile, so a read never sees what they write. */
static enum rx_result respond_to_read(const struct request *request)
{
	struct rx_packet *rx = request->rx;
	uint32_t first_offset = rx->read_offset;

	do {
		enum syndrome syndrome;
		struct packet response;
		void *payload;

		describe_read_response(&response, request, rx->read_offset);
		payload = link_reserve(rx->link, &response);
		if (!payload || rx->read_offset - first_offset >= READ_BYTES_PER_CALL)
			return RX_BUSY;
		syndrome = execute_read(request, rx->read_offset, &response, &payload);
		if (unlikely(syndrome != SYNDROME_ACK)) {
			refuse(request, response.psn, syndrome);
			break;
		}
		respond(request, &response, payload, !request->qp->responder.replaying_read);
		rx->read_offset += response.length;
	} while (rx->read_offset < request->packet->reth.length);
	return RX_DONE;
}

static uint32_t psns_taken_by(const struct request *request)
{
	if (request->traits & IS_READ)
		return packets_for(request->packet->reth.length, request->qp->attr.path_mtu);
	return packet_count(request->packet);
}

/* See run_length() and describe() in requester.c. Other requesters do not split a read. */
static bool is_early_part_of_read(const struct request *request)
{
	const struct link *link = request->rx->link;

	return request->traits & IS_READ && !request->packet->ack_request && link->lossy &&
	       request->packet->reth.length == link->max_run;
}

static enum rx_result accept_request(const struct request *request)
{
	struct engine_qp *qp = request->qp;
	struct responder *responder = &qp->responder;
	uint32_t psns = psns_taken_by(request);
	bool is_last = request->traits & IS_LAST;

	responder->expected_psn = psn_add(request->packet->psn, psns);
	responder->psns_executed = MIN(responder->psns_executed + psns, DUPLICATE_WINDOW);
	responder->msn = (responder->msn + is_last) & PSN_MASK;
	responder->offset += request->packet->length;
	responder->message_kind = is_last ? 0 : request->traits & KIND_MASK;
	responder->nak_sent = responder->replaying_read = false;
	responder->read_continues = is_early_part_of_read(request);
	atomic_store_explicit(&qp->record->receive_psn, responder->expected_psn,
			      memory_order_relaxed);
	if (request->traits & IS_READ)
		return respond_to_read(request);
	/* Send the ACK before writing the completion: a program that sees that may exit. */
	send_ack(request, true);
	if (is_last && request->traits & (IS_SEND | HAS_IMMEDIATE))
		complete_receive(request, responder->offset);
	return RX_DONE;
}

/* A request counts once, when its first packet is executed or gets a NAK other than RNR. */
static void count_request(const struct request *request, enum syndrome syndrome)
{
	if (!request_begins_message(request->qp, request->packet) || syndrome == SYNDROME_RNR_NAK)
		return;
	if (request->traits & IS_WRITE)
		qp_count(request->qp, STAT_RX_WRITE_REQUESTS, 1);
	else if (request->traits & IS_READ)
		qp_count(request->qp, STAT_RX_READ_REQUESTS, 1);
	else if (request->traits & IS_ATOMIC)
		qp_count(request->qp, STAT_RX_ATOMIC_REQUESTS, 1);
}

/* First and Only come between messages, and Middle and Last within one of their own kind. */
static bool opcode_is_in_order(const struct request *request)
{
	const struct engine_qp *qp = request->qp;

	if (request->traits & IS_FIRST)
		return !qp->responder.message_kind || !qp->ops->reliable;
	/* The position of the receive request that is held means nothing in another SRQ. */
	if (unlikely(qp->type == IBV_QPT_XRC_RECV) && qp->responder.holds_request &&
	    request->packet->xrc_srq != qp->responder.xrc_srq)
		return false;
	return qp->responder.message_kind == (request->traits & KIND_MASK);
}

static enum rx_result serve(struct request *request)
{
	enum syndrome syndrome = likely(opcode_is_in_order(request)) ? execute_check(request)
								     : SYNDROME_NAK_INVALID_REQUEST;
	enum filter_action action = FILTER_PASS;
	struct engine_qp *qp = request->qp;

	if (unlikely(qp->faults) && syndrome == SYNDROME_ACK)
		action = fault_filter_incoming(qp, request->packet);
	if (unlikely(action == FILTER_DROP))
		return RX_DONE;
	request->hit_by_fault = action == FILTER_DENY_ACCESS || action == FILTER_RNR;
	/* No key is in that PD, so the request fails exactly like a real access error. */
	if (unlikely(action == FILTER_DENY_ACCESS))
		request->who.domain = UINT32_MAX;
	if (likely(syndrome == SYNDROME_ACK))
		syndrome = action == FILTER_RNR ? SYNDROME_RNR_NAK : execute_request(request);
	if (unlikely(syndrome == SYNDROME_RNR_NAK) && !qp->ops->reliable && request->rx->may_wait &&
	    request->queue && receive_queue_worth_waiting(request->queue))
		return RX_NO_BUFFER;

	port_count_received(qp, request->rx);
	count_request(request, syndrome);
	if (likely(syndrome == SYNDROME_ACK))
		return accept_request(request);
	refuse(request, request->packet->psn, syndrome);
	return RX_DONE;
}

/* A duplicate read is executed again. Any other request only gets its response again. */
static enum rx_result serve_duplicate(struct request *request)
{
	struct engine_qp *qp = request->qp;

	if (execute_check(request) != SYNDROME_ACK)
		return RX_DONE;
	if (request->traits & IS_READ) {
		qp->responder.replaying_read = true;
		return respond_to_read(request);
	}
	if (!(request->traits & IS_ATOMIC) || execute_recall_atomic(request))
		send_ack(request, false);
	return RX_DONE;
}

/* A retransmitted run of packets may begin with duplicates, and continue with new ones. */
static enum rx_result serve_rest_of_run(const struct request *request, uint32_t duplicates)
{
	const struct packet *run = request->packet;
	const struct packet slice = packet_slice(run, duplicates, packet_count(run) - duplicates);
	struct request rest = *request;

	rest.packet = &slice;
	rest.data += (size_t)duplicates * mtu_bytes(run->mtu);
	rest.traits = packet_traits(&slice);
	return serve(&rest);
}

static enum rx_result serve_out_of_sequence(struct request *request)
{
	struct engine_qp *qp = request->qp;
	struct responder *responder = &qp->responder;
	uint32_t behind = psn_distance(request->packet->psn, responder->expected_psn);
	bool is_duplicate = qp->ops->reliable && behind <= responder->psns_executed;

	if (is_duplicate && request->traits & IS_FIRST)
		qp_count(qp, STAT_DUPLICATE_REQUEST, 1);
	if (is_duplicate && behind < packet_count(request->packet))
		return serve_rest_of_run(request, behind);
	port_count_received(qp, request->rx);
	if (is_duplicate)
		return behind < psns_taken_by(request) ? RX_DONE : serve_duplicate(request);
	if (!responder->nak_sent && !responder->psns_executed && behind < DUPLICATE_WINDOW &&
	    qp->ops->reliable && !request->rx->link->lossy)
		report_early_psn(request);
	if (!responder->nak_sent) {
		responder->nak_sent = true;
		qp_count(qp, STAT_OUT_OF_SEQUENCE, 1);
		send_nak(request, responder->expected_psn, SYNDROME_NAK_SEQUENCE);
	}
	return RX_DONE;
}

/* A reliable QP responds to its configured destination, so it accepts requests only from there. */
static bool comes_from_peer(const struct engine_qp *qp, const struct rx_packet *rx)
{
	return rx->packet->source_qp == qp->attr.dest_qp_num &&
	       (likely(qp->responder.established) ||
		link_leads_to(rx->link, rx->packet, &qp->attr.ah_attr.grh.dgid));
}

static bool accepts(const struct engine_qp *qp, const struct rx_packet *rx)
{
	return qp_receives(qp) && packet_transport(rx->packet) == qp->ops->transport &&
	       qp->type != IBV_QPT_XRC_SEND && qp->type != IBV_QPT_RAW_PACKET &&
	       (!qp->ops->reliable || comes_from_peer(qp, rx));
}

static bool is_in_sequence(const struct request *request)
{
	const struct engine_qp *qp = request->qp;

	if (qp->ops->reliable)
		return request->packet->psn == qp->responder.expected_psn;
	/* UC starts afresh with each message. */
	return request->traits & IS_FIRST ||
	       (request->packet->psn == qp->responder.expected_psn && opcode_is_in_order(request));
}

/* A request is not executed unless there is room for its first response. */
static bool has_room_to_respond(const struct request *request)
{
	struct packet response = { 0 };

	if (request->traits & IS_READ)
		response.length = MIN(request->packet->reth.length, request->rx->link->max_run);
	return !request->qp->ops->reliable || link_reserve(request->rx->link, &response);
}

enum rx_result responder_receive(struct engine_qp *qp, struct rx_packet *rx)
{
	struct request request = {
		.qp = qp,
		.rx = rx,
		.packet = rx->packet,
		.data = rx->data,
		.traits = packet_traits(rx->packet),
	};

	if (unlikely(rx->read_offset))
		return accepts(qp, rx) && execute_check(&request) == SYNDROME_ACK
			       ? respond_to_read(&request)
			       : RX_DONE;
	if (unlikely(!accepts(qp, rx))) {
		port_count_received(qp, rx);
		report_stray_packet(qp, rx);
		return RX_DONE;
	}
	if (unlikely(!qp->responder.established) && refuses_gid_type(qp, rx)) {
		port_count_received(qp, rx);
		return RX_DONE;
	}
	if (unlikely(!has_room_to_respond(&request)))
		return RX_BUSY;
	if (unlikely(!qp->responder.established)) {
		qp->responder.established = true;
		if (qp->attr.qp_state == IBV_QPS_RTR)
			event_raise(&qp->events, IBV_EVENT_COMM_EST);
	}
	return likely(is_in_sequence(&request)) ? serve(&request) : serve_out_of_sequence(&request);
}
