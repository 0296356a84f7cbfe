/* What each message does in each state. One that does not fit the state is ignored. */
#include <errno.h>

#include "nic/core/cm/cm.h"
#include "nic/core/driver.h"
#include "nic/fabric/layout.h"
#include "nic/util/clock.h"

/*
 * Programs assume that a server listens before a client has resolved its route and connected
 * (perftest's -R does). On a shared core the server may not have run at all by then, so a REQ that
 * finds no listener is sent once more, after this time.
 */
#define LATE_LISTENER_DELAY (100 * MILLISECOND)

struct arrival {
	const struct mad_datagram *datagram;
	struct cm_message message;
};

/* An event has the message's whole private data field, however much of it the sender filled. */
static void copy_private_data(const struct cm_id *id, struct rdma_ucm_event_resp *event,
			      const uint8_t *data, size_t size)
{
	if (cm_is_datagram(id)) {
		memcpy(event->param.ud.private_data, data, size);
		event->param.ud.private_data_len = size;
	} else {
		memcpy(event->param.conn.private_data, data, size);
		event->param.conn.private_data_len = size;
	}
}

/* From a REQ or a REP. The peer's initiator depth is our responder resources, and vice versa. */
static void learn_peer_qp(struct cm_id *id, const struct cm_message *message,
			  struct rdma_ucm_event_resp *event)
{
	id->connection.remote_id = message->local_id;
	id->connection.remote_qp_number = message->qp_number;
	id->send_psn = message->starting_psn;
	id->responder_resources = message->initiator_depth;
	id->initiator_depth = message->responder_resources;
	id->rnr_retry_count = message->rnr_retry_count;
	event->ece = (struct rdma_ucm_ece){ message->ece_vendor, message->ece_options };
	event->param.conn = (struct rdma_ucm_conn_param){
		.qp_num = message->qp_number,
		.srq = message->srq,
		.responder_resources = id->responder_resources,
		.initiator_depth = id->initiator_depth,
		.flow_control = message->flow_control,
		.retry_count = message->retry_count,
		.rnr_retry_count = message->rnr_retry_count,
	};
}

/* The program has not accepted or rejected yet, so the peer is asked to wait longer. */
static void send_mra(struct cm_id *id)
{
	struct cm_message mra = cm_message_from(&id->connection, CM_MRA);

	mra.service_timeout = CM_MRA_TIMEOUT;
	cm_send(id, &mra, MAD_ORDINARY);
}

/* Repeats a response that the peer has missed. Any other has its own timer, or is outdated. */
static void resend_if_last_was(struct cm_id *id, enum cm_attribute attribute)
{
	struct cm_message last;

	if (cm_mad_decode(id->last_sent.mad, &last) && last.attribute == attribute)
		cm_resend(id);
}

static void on_duplicate_req(struct cm_id *id, const struct arrival *arrival)
{
	(void)arrival;
	if (id->connection.state == IB_CM_REQ_RCVD)
		send_mra(id);
	else
		resend_if_last_was(id, CM_REJ);
}

static void on_duplicate_sidr_req(struct cm_id *id, const struct arrival *arrival)
{
	(void)arrival;
	resend_if_last_was(id, CM_SIDR_REP);
}

static void on_mra(struct cm_id *id, const struct arrival *arrival)
{
	const struct cm_message *mra = &arrival->message;
	enum ib_cm_state state = id->connection.state;

	if ((state == IB_CM_REQ_SENT && mra->subject == CM_SUBJECT_REQ) ||
	    (state == IB_CM_REP_SENT && mra->subject == CM_SUBJECT_REP)) {
		cm_note_answer(id);
		id->deadline = now_ns() + cm_response_timeout(id, mra->service_timeout);
	}
}

/* Returns false if the request has been repeated once already. */
static bool wait_for_late_listener(struct cm_id *id)
{
	if (id->found_no_listener)
		return false;
	id->found_no_listener = true;
	id->retries_left = id->max_cm_retries;
	id->deadline = now_ns() + LATE_LISTENER_DELAY;
	return true;
}

static void on_rej(struct cm_id *id, const struct arrival *arrival)
{
	const struct cm_message *rej = &arrival->message;
	struct rdma_ucm_event_resp event = { .event = CM_EVENT_REJECTED, .status = rej->reason };
	enum ib_cm_state state = id->connection.state;

	if (!cm_is_connecting(id) && state != IB_CM_ESTABLISHED && state != IB_CM_DREQ_SENT)
		return;
	cm_note_answer(id);
	if (state == IB_CM_REQ_SENT && rej->reason == CM_REJ_INVALID_SERVICE_ID &&
	    wait_for_late_listener(id))
		return;
	cm_report_rejection(id, rej, arrival->datagram->cause);
	copy_private_data(id, &event, rej->private_data, CM_REJ_PRIVATE_SIZE);
	cm_enter_state(id, IB_CM_IDLE);
	cm_raise(id, &event);
}

static void on_rep(struct cm_id *id, const struct arrival *arrival)
{
	struct rdma_ucm_event_resp event = { .event = CM_EVENT_CONNECT_RESPONSE };

	if (id->connection.state == IB_CM_REQ_SENT) {
		learn_peer_qp(id, &arrival->message, &event);
		copy_private_data(id, &event, arrival->message.private_data, CM_REP_PRIVATE_SIZE);
		cm_enter_state(id, IB_CM_REP_RCVD);
		cm_raise(id, &event);
	} else if (id->connection.state == IB_CM_REP_RCVD) {
		send_mra(id);
	} else {
		resend_if_last_was(id, id->connection.state == IB_CM_IDLE ? CM_REJ : CM_RTU);
	}
}

static void on_rtu(struct cm_id *id, const struct arrival *arrival)
{
	(void)arrival;
	if (id->connection.state == IB_CM_REP_SENT)
		cm_established(id);
}

static void respond_to_unclaimed(const struct arrival *arrival)
{
	struct mad_datagram response;

	if (cm_respond_to_unclaimed(arrival->datagram, &arrival->message, &response))
		cm_driver()->send_mad(&response);
}

static void on_dreq(struct cm_id *id, const struct arrival *arrival)
{
	enum ib_cm_state state = id->connection.state;

	if (state == IB_CM_IDLE || state == IB_CM_TIMEWAIT) {
		respond_to_unclaimed(arrival);
	} else if (state >= IB_CM_REP_SENT && state <= IB_CM_DREQ_SENT &&
		   arrival->message.qp_number == id->qp_number) {
		id->connection.transaction_id = arrival->message.transaction_id;
		cm_disconnected(id, IB_CM_DREQ_RCVD, 0);
	}
}

static void on_drep(struct cm_id *id, const struct arrival *arrival)
{
	(void)arrival;
	if (id->connection.state == IB_CM_DREQ_SENT || id->connection.state == IB_CM_DREQ_RCVD)
		cm_disconnected(id, IB_CM_TIMEWAIT, 0);
}

static void on_sidr_rep(struct cm_id *id, const struct arrival *arrival)
{
	const struct cm_message *reply = &arrival->message;
	struct rdma_ucm_event_resp event = { .event = CM_EVENT_UNREACHABLE,
					     .status = reply->reason };

	if (id->connection.state != IB_CM_SIDR_REQ_SENT)
		return;
	cm_note_answer(id);
	if (reply->reason == CM_SIDR_UNSUPPORTED && wait_for_late_listener(id))
		return;
	if (reply->reason == CM_SIDR_SUCCESS) {
		event.event = CM_EVENT_ESTABLISHED;
		event.param.ud.qp_num = reply->qp_number;
		event.param.ud.qkey = reply->qkey;
		cm_describe_peer(id, &event.param.ud.ah_attr);
	} else {
		cm_report_rejection(id, reply, arrival->datagram->cause);
	}
	copy_private_data(id, &event, reply->private_data, CM_SIDR_REP_PRIVATE_SIZE);
	cm_enter_state(id, IB_CM_IDLE);
	cm_raise(id, &event);
}

static void (*const handlers[])(struct cm_id *id, const struct arrival *arrival) = {
	[CM_REQ] = on_duplicate_req, [CM_MRA] = on_mra,
	[CM_REJ] = on_rej,	     [CM_REP] = on_rep,
	[CM_RTU] = on_rtu,	     [CM_DREQ] = on_dreq,
	[CM_DREP] = on_drep,	     [CM_SIDR_REQ] = on_duplicate_sidr_req,
	[CM_SIDR_REP] = on_sidr_rep,
};

static void set_scope(union ip_address *address, const struct fabric_device *device)
{
	if (ip_family(address) == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))
		address->v6.sin6_scope_id = device->ifindex;
}

/* Makes a new id the passive end that the record stands for. */
static void adopt(struct cm_id *id, struct cm_record *record)
{
	const struct mad_address *remote = &record->connection.remote;

	id->state = CM_CONNECT;
	id->connection = record->connection;
	id->device = &fabric->devices[record->resource.device];
	id->peer_device = mad_address_is_remote(remote) ? NULL : &fabric->devices[remote->device];
	id->records[record->resource.device] = record;
	id->source = record->summary.source;
	id->destination = record->summary.destination;
	set_scope(&id->source, id->device);
	set_scope(&id->destination, id->device);
	id->has_route = true;
	id->path_mtu = cm_largest_mtu(id);
	record->is_new = false;
	cm_enter_state(id, record->connection.state);
	cm_start_ticking();
}

/* Returns false after rejecting it. */
static bool take_req(struct cm_id *id, const struct cm_message *req,
		     struct rdma_ucm_event_resp *event)
{
	if (!id->peer_device && (req->path_mtu < IBV_MTU_256 || req->path_mtu > id->path_mtu)) {
		struct cm_message rej = cm_rejection_from(&id->connection, CM_REJ_INVALID_MTU);

		cm_report_path_mtu(id, req->path_mtu);
		rej.reject_info_length = 1;
		rej.reject_info[0] = id->path_mtu << 4;
		cm_send(id, &rej, MAD_ORDINARY);
		cm_enter_state(id, IB_CM_IDLE);
		return false;
	}
	id->path_mtu = req->path_mtu;
	id->type_of_service = req->traffic_class;
	id->ack_timeout = req->ack_timeout;
	id->retry_count = req->retry_count;
	id->max_cm_retries = req->max_cm_retries;
	id->response_timeout = cm_response_timeout(id, req->local_response_timeout);
	learn_peer_qp(id, req, event);
	return true;
}

static void on_new_request(struct cm_record *record, const struct arrival *arrival)
{
	const struct cm_message *request = &arrival->message;
	struct rdma_ucm_event_resp event = { .event = CM_EVENT_CONNECT_REQUEST };
	struct cm_id *listener = cm_id_find(record->handle), *id;
	bool is_req = request->attribute == CM_REQ;

	/* Removing the record rejects the request. */
	if (!listener || listener->state != CM_LISTEN ||
	    cm_id_create(listener->channel, listener->space, listener->qp_type, &id)) {
		record_remove(&record->resource);
		return;
	}
	adopt(id, record);
	if (is_req && !take_req(id, request, &event)) {
		cm_id_destroy(id);
		return;
	}
	copy_private_data(id, &event, request->private_data + CM_IP_HEADER_SIZE,
			  (is_req ? CM_REQ_PRIVATE_SIZE : CM_SIDR_REQ_PRIVATE_SIZE) -
				  CM_IP_HEADER_SIZE);
	if (cm_raise_request(listener, id, &event))
		cm_id_destroy(id);
	else
		cm_id_publish(id);
}

static void handle(struct cm_id *id, const struct arrival *arrival)
{
	if (id->connection.remote_id && id->connection.remote_id != arrival->message.local_id)
		return;
	handlers[arrival->message.attribute](id, arrival);
	cm_id_publish(id);
}

void cm_receive(const struct mad_datagram *datagram, uint32_t local_id)
{
	struct arrival arrival = { .datagram = datagram };
	struct cm_record *record;

	if (!cm_mad_decode(datagram->mad, &arrival.message))
		return;
	fabric_lock();
	record = cm_record_by_local_id(local_id);
	if (record && record->resource.owner != this_process->slot)
		record = NULL;
	if (record)
		FABRIC_SET(record->unread, record->unread - 1);
	fabric_unlock();
	if (!record && arrival.message.attribute == CM_DREQ)
		respond_to_unclaimed(&arrival);
	else if (record && record->is_new)
		on_new_request(record, &arrival);
	else if (record)
		handle(cm_id_find(record->handle), &arrival);
}

void cm_peer_is_gone(struct cm_id *id)
{
	/* The state that the peer would be in after receiving all that was sent to it. */
	static const enum ib_cm_state peer_states[IB_CM_STATE_COUNT] = {
		[IB_CM_REQ_SENT] = IB_CM_REQ_RCVD,	     [IB_CM_REQ_RCVD] = IB_CM_REQ_SENT,
		[IB_CM_REP_SENT] = IB_CM_REP_RCVD,	     [IB_CM_REP_RCVD] = IB_CM_REP_SENT,
		[IB_CM_ESTABLISHED] = IB_CM_ESTABLISHED,     [IB_CM_DREQ_SENT] = IB_CM_DREQ_RCVD,
		[IB_CM_SIDR_REQ_SENT] = IB_CM_SIDR_REQ_RCVD,
	};
	const struct cm_connection *own = &id->connection;
	const struct cm_connection peer = {
		.local = own->remote,
		.remote = own->local,
		.transaction_id = own->transaction_id,
		.local_id = own->remote_id,
		.remote_id = own->local_id,
		.remote_qp_number = id->qp_number,
		.state = peer_states[own->state],
	};
	struct mad_datagram datagram;
	struct arrival arrival = { .datagram = &datagram };

	if (!cm_teardown_from(&peer, &arrival.message))
		return;
	datagram = cm_datagram_from(&peer, &arrival.message, MAD_OWNER_GONE);
	/*
	 * It goes through QP 1 so that a capture shows it. If there is no room, handle it directly.
	 */
	if (cm_driver()->send_mad(&datagram))
		handle(id, &arrival);
}
