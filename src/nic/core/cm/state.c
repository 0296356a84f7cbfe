/* A connection's changes of state, its timer, and sending its messages again. */
#include <errno.h>

#include "nic/core/cm/cm.h"
#include "nic/core/driver.h"
#include "nic/util/clock.h"

static bool awaits_response(enum ib_cm_state state)
{
	return state == IB_CM_REQ_SENT || state == IB_CM_REP_SENT || state == IB_CM_DREQ_SENT ||
	       state == IB_CM_SIDR_REQ_SENT;
}

void cm_enter_state(struct cm_id *id, enum ib_cm_state state)
{
	/* A DREQ also shows that the connection was established, if the RTU was lost. */
	if (id->connection.state == IB_CM_ESTABLISHED || state == IB_CM_DREQ_RCVD)
		cm_mark_crossed(id);
	/* Only an answer leads on to another state. A rejection has been noted as one already. */
	if (state == IB_CM_IDLE)
		cm_settle_timeout(id);
	else
		cm_note_answer(id);
	id->connection.state = state;
	list_remove(&id->connecting_node);
	if (cm_is_connecting(id))
		list_append(&process_cm.connecting, &id->connecting_node);
	if (cm_is_accepted(id))
		cm_withdraw_crossed(id);
	id->retries_left = id->max_cm_retries;
	id->unanswered_copies = awaits_response(state);
	if (awaits_response(state))
		id->deadline = now_ns() + id->response_timeout;
	else if (state == IB_CM_TIMEWAIT)
		id->deadline = now_ns() + cm_timeout_ns(id->ack_timeout);
	else
		id->deadline = 0;
}

int cm_send(struct cm_id *id, const struct cm_message *message, enum mad_cause cause)
{
	id->last_sent = cm_datagram_from(&id->connection, message, cause);
	id->last_sent.traffic_class = id->type_of_service;
	return cm_driver()->send_mad(&id->last_sent);
}

void cm_send_plain(struct cm_id *id, enum cm_attribute attribute)
{
	const struct cm_message message = cm_message_from(&id->connection, attribute);

	cm_send(id, &message, MAD_ORDINARY);
}

void cm_resend(struct cm_id *id)
{
	id->last_sent.cause = MAD_RETRY;
	cm_driver()->send_mad(&id->last_sent);
}

void cm_established(struct cm_id *id)
{
	cm_enter_state(id, IB_CM_ESTABLISHED);
	cm_raise_plain(id, CM_EVENT_ESTABLISHED, 0);
}

void cm_disconnected(struct cm_id *id, enum ib_cm_state state, int status)
{
	cm_enter_state(id, state);
	if (id->state == CM_DISCONNECT)
		return;
	id->state = CM_DISCONNECT;
	cm_raise_plain(id, CM_EVENT_DISCONNECTED, status);
}

void cm_unreachable(struct cm_id *id)
{
	cm_enter_state(id, IB_CM_IDLE);
	cm_raise_plain(id, CM_EVENT_UNREACHABLE, -ETIMEDOUT);
}

/*
 * Whether a peer in this fabric has the message but has not responded yet. It may be stopped in a
 * debugger, so that must not use up the retries.
 */
static bool peer_is_busy(const struct cm_id *id)
{
	const struct cm_record *peer;
	bool is_busy = false;

	fabric_lock();
	peer = fabric_at(cm_record_of(id)->peer);
	if (peer) {
		enum ib_cm_state state = peer->connection.state;

		is_busy = peer->unread || state == IB_CM_REQ_RCVD || state == IB_CM_REP_RCVD ||
			  state == IB_CM_SIDR_REQ_RCVD;
	}
	fabric_unlock();
	return is_busy;
}

void cm_timer_expired(struct cm_id *id)
{
	enum ib_cm_state state = id->connection.state;

	id->deadline = now_ns() + id->response_timeout;
	if (state == IB_CM_TIMEWAIT) {
		cm_enter_state(id, IB_CM_IDLE);
		cm_raise_plain(id, CM_EVENT_TIMEWAIT_EXIT, 0);
	} else if (state != IB_CM_DREQ_SENT && peer_is_busy(id)) {
		return;
	} else if (id->retries_left) {
		id->retries_left--;
		cm_resend(id);
		cm_note_retry(id);
	} else if (state == IB_CM_DREQ_SENT) {
		cm_report_timeout(id);
		cm_disconnected(id, IB_CM_TIMEWAIT, -ETIMEDOUT);
	} else {
		cm_report_timeout(id);
		cm_unreachable(id);
	}
}
