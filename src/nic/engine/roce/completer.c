/* The completer of a reliable QP: completes work requests as their responses arrive. */
#include "nic/engine/memory/buffers.h"
#include "nic/engine/roce/diagnose.h"

/* Advances past `packets` of the oldest request, and completes it if that was all of it. */
static void advance_oldest(struct engine_qp *qp, const struct work_request *work, uint32_t packets)
{
	struct requester *requester = &qp->requester;
	struct send_cursor *oldest = &requester->oldest;
	/* After a retry, a late response may cover packets that have not been sent again yet. */
	bool passes_next = packets > psn_distance(oldest->psn, requester->next.psn);
	uint64_t offset = oldest->offset + (uint64_t)packets * mtu_bytes(qp->attr.path_mtu);

	oldest->psn = psn_add(oldest->psn, packets);
	oldest->offset = offset;
	requester->repairing_gap = false;
	if (unlikely(qp->wait.since))
		qp_end_wait(qp);
	if (unlikely(requester->congestion_window))
		retry_grow_congestion_window(requester, packets);
	qp_refill_retries(qp);
	if (offset >= work->buffers.length)
		qp_complete_send(qp, work, IBV_WC_SUCCESS);
	if (unlikely(passes_next)) {
		requester->next = *oldest;
		requester->ack_due_psn = oldest->psn;
		requester->reads_due = 0;
	}
}

/*
 * Acknowledges the packets before `psn`. Returns false if it stopped short: the QP has failed, or
 * an earlier read or atomic operation has no response yet (an implied NAK).
 */
static bool acknowledge(struct engine_qp *qp, uint32_t psn)
{
	const struct send_cursor *oldest = &qp->requester.oldest;
	struct work_request work;

	while (oldest->psn != psn) {
		qp_read_summary(qp, &work);
		if (work_awaits_data(&work)) {
			retry_after_gap(qp, STAT_IMPLIED_NAK_SEQ_ERR);
			return false;
		}
		advance_oldest(
			qp, &work,
			MIN(psn_distance(oldest->psn, psn),
			    packets_for(work.buffers.length - oldest->offset, qp->attr.path_mtu)));
		if (unlikely(!qp_sends(qp)))
			return false;
	}
	return true;
}

static bool is_response_to(const struct engine_qp *qp, const struct work_request *work,
			   const struct packet *response)
{
	uint64_t rest = work->buffers.length - qp->requester.oldest.offset;

	if (packet_traits(response) & HAS_ATOMIC_ACK_ETH)
		return work_awaits_data(work) && work->opcode != WORK_READ;
	/* On the wire a read request has no MTU, so the responder could not compare the two. */
	return work->opcode == WORK_READ &&
	       run_fits_mtu(response, response->length, qp->attr.path_mtu) &&
	       (response->length == rest || (response->length && response->length < rest &&
					     response->length % mtu_bytes(qp->attr.path_mtu) == 0));
}

static void take_data(struct engine_qp *qp, const struct packet *response, const uint8_t *data)
{
	struct requester *requester = &qp->requester;
	const struct accessor who = qp_accessor(qp);
	uint32_t size = response->length;
	struct work_request work;

	qp->sq->ops->read(qp->sq, requester->oldest.position, &work);
	if (unlikely(!is_response_to(qp, &work, response))) {
		report_bad_response(qp, response);
		qp_complete_send(qp, &work, IBV_WC_BAD_RESP_ERR);
		return;
	}
	if (work.opcode != WORK_READ) {
		data = (const uint8_t *)&response->aeth.original;
		size = sizeof(response->aeth.original);
	}
	if (unlikely(!buffers_scatter(&who, &work.buffers, requester->oldest.offset, data, size))) {
		qp_complete_send(qp, &work, IBV_WC_LOC_PROT_ERR);
		return;
	}
	if (packet_traits(response) & IS_LAST && requester->reads_due)
		requester->reads_due--;
	advance_oldest(qp, &work, packets_for(size, qp->attr.path_mtu));
}

static void take_fatal_nak(struct engine_qp *qp, enum syndrome syndrome, enum ibv_wc_status status)
{
	report_nak(qp, syndrome);
	qp_complete_oldest(qp, status);
}

static void take_nak(struct engine_qp *qp, unsigned int syndrome)
{
	if ((syndrome & SYNDROME_TYPE_MASK) == SYNDROME_RNR_NAK)
		retry_after_rnr_nak(qp, syndrome & SYNDROME_VALUE_MASK);
	else if (syndrome == SYNDROME_NAK_SEQUENCE)
		retry_after_gap(qp, STAT_PACKET_SEQ_ERR);
	else if (syndrome == SYNDROME_NAK_INVALID_REQUEST)
		take_fatal_nak(qp, syndrome, IBV_WC_REM_INV_REQ_ERR);
	else if (syndrome == SYNDROME_NAK_REMOTE_ACCESS)
		take_fatal_nak(qp, syndrome, IBV_WC_REM_ACCESS_ERR);
	else if (syndrome == SYNDROME_NAK_REMOTE_OPERATION)
		take_fatal_nak(qp, syndrome, IBV_WC_REM_OP_ERR);
}

/* A QP that has been reconnected may still get responses from its earlier peer. */
static bool is_from_peer(const struct engine_qp *qp, const struct packet *response)
{
	return qp_sends(qp) && qp->ops->reliable &&
	       packet_transport(response) == qp->ops->transport &&
	       response->source_qp == qp->attr.dest_qp_num;
}

static bool is_awaited(const struct engine_qp *qp, const struct packet *response)
{
	return is_from_peer(qp, response) && requester_awaits(&qp->requester, response->psn);
}

/*
 * A second ACK shows that the timeout came from a delay, not from a loss. A read's repeated data
 * proves less, since it may be what fills the queue.
 */
static void take_repeated_response(struct engine_qp *qp, const struct packet *response)
{
	if (qp->requester.congestion_window && packet_traits(response) & IS_ACK &&
	    is_from_peer(qp, response)) {
		qp->requester.congestion_window = 0;
		qp_schedule(qp);
	}
}

/* An ACK covers its own PSN. Any other response acknowledges the packets before it. */
static void take_response(struct engine_qp *qp, const struct packet *response, const uint8_t *data)
{
	bool has_data = packet_traits(response) & (IS_READ_RESPONSE | HAS_ATOMIC_ACK_ETH);
	bool is_nak = !has_data && response->aeth.syndrome & SYNDROME_TYPE_MASK;

	if (unlikely(!is_awaited(qp, response))) {
		if (!is_nak)
			take_repeated_response(qp, response);
		return;
	}
	if (acknowledge(qp, psn_add(response->psn, !has_data && !is_nak))) {
		if (has_data)
			take_data(qp, response, data);
		else if (unlikely(is_nak))
			take_nak(qp, response->aeth.syndrome);
	}
	if (qp_has_request_at(qp, qp->requester.next.position) || qp->attr.sq_draining)
		qp_schedule(qp);
}

void completer_receive(struct engine_qp *qp, const struct rx_packet *rx)
{
	port_count_received(qp, rx);
	if (unlikely(qp->faults || rx->delay) && is_awaited(qp, rx->packet) &&
	    fault_delay_response(qp, rx, take_response))
		return;
	take_response(qp, rx->packet, rx->data);
}
