/* Why a connection failed, and the trace of events. What a fault caused is not a finding. */
#include <arpa/inet.h>
#include <net/if.h>

#include "nic/core/cm/cm.h"
#include "nic/fabric/finding.h"
#include "nic/fabric/layout.h"
#include "nic/fabric/trace.h"
#include "nic/util/text.h"

/* One lost MAD costs one timeout, so only a second unanswered copy shows that more is wrong. */
#define COPIES_UNTIL_PENDING 2

/* A piece of a sentence. It is returned by value, so that several can be arguments of one call. */
struct phrase {
	char text[FINDING_CAUSE_SIZE];
};

static struct phrase address_phrase(const union ip_address *address)
{
	struct phrase phrase;
	struct text text = text_in(phrase.text, sizeof(phrase.text));
	char host[INET6_ADDRSTRLEN] = "";

	if (ip_family(address) == AF_INET) {
		inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host));
		text_add(&text, "%s:%u", host, ip_port(address));
	} else {
		inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host));
		text_add(&text, "[%s]:%u", host, ip_port(address));
	}
	return phrase;
}

static struct phrase process_phrase(const struct identity *process)
{
	struct phrase phrase;
	struct text text = text_in(phrase.text, sizeof(phrase.text));
	pid_t pid = identity_pid(process);

	if (pid)
		text_add(&text, "pid %d, ", pid);
	text_add_escaped(&text, process->name);
	return phrase;
}

static struct phrase owner_phrase(const struct cm_port *port)
{
	return process_phrase(&process_in_slot(port->resource.owner)->identity);
}

/* "the connection to 198.19.0.1:7174 (pid 91, server)" */
static struct phrase connection_phrase(const struct cm_id *id)
{
	const struct cm_record *record = id->device ? cm_record_of(id) : NULL;
	struct phrase phrase;
	struct text text = text_in(phrase.text, sizeof(phrase.text));

	text_add(&text, "the connection %s %s", record && record->is_passive ? "from" : "to",
		 address_phrase(&id->destination).text);
	if (record && record->peer_process.attachment)
		text_add(&text, " (%s)", process_phrase(&record->peer_process).text);
	return phrase;
}

#define report(id, kind, cause, ...)                                                               \
	finding_note(kind, (id)->device ? (id)->device->index : NO_DEVICE, "%s " cause,            \
		     connection_phrase(id).text, ##__VA_ARGS__)

#define report_dropped(id, kind, cause, ...)                                                       \
	cm_report_unless_crossed(id, kind, "%s " cause, connection_phrase(id).text, ##__VA_ARGS__)

static const char *space_name(uint16_t space)
{
	switch (space) {
	case RDMA_PS_TCP:
		return "RDMA_PS_TCP";
	case RDMA_PS_UDP:
		return "RDMA_PS_UDP";
	case RDMA_PS_IB:
		return "RDMA_PS_IB";
	default:
		return "RDMA_PS_IPOIB";
	}
}

static const char *qp_type_name(unsigned int type)
{
	static const char *const names[] = {
		[IBV_QPT_RC] = "RC",
		[IBV_QPT_UC] = "UC",
		[IBV_QPT_UD] = "UD",
		[IBV_QPT_XRC_SEND] = "XRC_SEND",
		[IBV_QPT_XRC_RECV] = "XRC_RECV",
	};

	return type < ARRAY_SIZE(names) && names[type] ? names[type] : "no usable type";
}

void cm_report_no_route(const struct cm_id *id)
{
	for (unsigned int i = 0; i < fabric->device_count; i++) {
		if (fabric->devices[i].removed)
			return;
	}
	report(id, FINDING_CM_NO_ROUTE, "has no route: %s",
	       fabric_is_node()
		       ? "it must go to an address among --peers, and from this run's --address"
		       : "that is no address of this machine or of a device");
}

/* Returns whether a link on the way is down, for whatever reason. */
static bool explain_link(const struct cm_id *id)
{
	const struct fabric_device *ends[] = { id->device, id->peer_device };
	bool is_down = false;

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		if (ends[i] && ends[i]->toggled_flags & IFF_UP) {
			report(id, FINDING_CM_LINK_DOWN,
			       "needs the link of %s, which is down; `ip link set %s up` brings it "
			       "up",
			       ends[i]->name, ends[i]->netdev);
			return true;
		}
		is_down |= ends[i] && (!ends[i]->link_up || ends[i]->removed);
	}
	return is_down;
}

void cm_report_unreachable(const struct cm_id *id)
{
	if (!explain_link(id))
		report(id, FINDING_CM_NO_ROUTE,
		       "names a multicast group, which can only be joined with "
		       "rdma_join_multicast");
}

static bool a_fault_has_dropped_mads(void)
{
	bool has_dropped = false;

	fabric_lock();
	for (unsigned int i = 0; i < MAX_FAULTS; i++) {
		const struct fault_record *record = &fabric->faults.records[i];

		has_dropped |= record->id && record->fired && record->fault.kind == FAULT_DROP &&
			       record->fault.site == FAULT_ON_MADS;
	}
	fabric_unlock();
	return has_dropped;
}

/* A pending finding is found by this text, so it must not change until the state does. */
static struct phrase silence_phrase(const struct cm_id *id, unsigned int copies)
{
	enum ib_cm_state state = id->connection.state;
	enum cm_attribute request = cm_is_datagram(id) ? CM_SIDR_REQ : CM_REQ;
	struct phrase phrase;
	struct text text = text_in(phrase.text, sizeof(phrase.text));

	text_add(&text, "%s got no answer to %u %ss", connection_phrase(id).text, copies,
		 cm_attribute_name(state == IB_CM_REP_SENT ? CM_REP : request));
	if (!id->peer_device)
		text_add(&text,
			 "; check that a program there has a device open, that its --peers has %s, "
			 "and that UDP port %u is open both ways",
			 gid_as_address(&id->connection.local.gid).text, fabric->node.udp_port);
	return phrase;
}

static struct phrase pending_phrase(const struct cm_id *id)
{
	return silence_phrase(id, COPIES_UNTIL_PENDING);
}

void cm_note_retry(struct cm_id *id)
{
	const struct finding finding = { .kind = FINDING_CM_TIMEOUT,
					 .stage = FINDING_PENDING,
					 .device = id->device->index };

	if (id->peer_device || id->connection.state == IB_CM_DREQ_SENT || id->has_pending_timeout)
		return;
	/* These explain the silence, so the count starts again once they are over. */
	if (!id->device->link_up || a_fault_has_dropped_mads()) {
		id->unanswered_copies = 0;
		return;
	}
	/* The copy that has just been sent has had no time to be answered. */
	if (++id->unanswered_copies <= COPIES_UNTIL_PENDING)
		return;
	id->has_pending_timeout = finding_report(&finding, "%s", pending_phrase(id).text);
	if (id->has_pending_timeout)
		finding_show_by_cause(pending_phrase(id).text);
}

void cm_note_answer(struct cm_id *id)
{
	if (id->has_pending_timeout)
		finding_withdraw_by_cause(pending_phrase(id).text, connection_phrase(id).text);
	id->has_pending_timeout = false;
	id->unanswered_copies = 0;
}

/* Returns whether there was a pending finding. */
static bool settle(struct cm_id *id, unsigned int copies)
{
	if (!id->has_pending_timeout)
		return false;
	id->has_pending_timeout = false;
	return finding_settle_by_cause(pending_phrase(id).text, silence_phrase(id, copies).text);
}

void cm_settle_timeout(struct cm_id *id)
{
	settle(id, COPIES_UNTIL_PENDING);
}

void cm_report_timeout(struct cm_id *id)
{
	unsigned int copies = id->max_cm_retries + 1;

	if (a_fault_has_dropped_mads())
		return;
	if (id->connection.state == IB_CM_DREQ_SENT)
		report(id, FINDING_CM_DISCONNECT_TIMEOUT,
		       "got no DREP for %u DREQs; after RDMA_CM_EVENT_DISCONNECTED the peer must "
		       "call "
		       "rdma_disconnect or destroy its id",
		       copies);
	else if (!explain_link(id) && !settle(id, copies))
		finding_note(FINDING_CM_TIMEOUT, id->device->index, "%s",
			     silence_phrase(id, copies).text);
}

/* How closely a holder of the port number resembles the listener that the id wanted. */
enum likeness {
	UNRELATED,
	LISTENS_IN_OTHER_SPACE,
	LISTENS_AT_OTHER_ADDRESS,
	IS_ONLY_BOUND,
	LISTENS_FOR_OTHER_TYPE,
};

static enum likeness likeness_of(const struct cm_port *port, const struct cm_id *id)
{
	bool covers = cm_claim_covers(&port->claim, &id->destination);

	if (port->claim.space != id->space)
		return port->listening && covers ? LISTENS_IN_OTHER_SPACE : UNRELATED;
	if (!port->listening)
		return covers && port != id->port ? IS_ONLY_BOUND : UNRELATED;
	if (!covers)
		return LISTENS_AT_OTHER_ADDRESS;
	/* A listener that fits must have started after the REQ was rejected. */
	return port->qp_type == (id->qp_type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : id->qp_type)
		       ? IS_ONLY_BOUND
		       : LISTENS_FOR_OTHER_TYPE;
}

static void explain_no_listener(const struct cm_id *id)
{
	enum likeness best = UNRELATED;
	struct cm_port nearest = { 0 };
	struct phrase owner = { 0 };

	fabric_lock();
	for (const struct cm_port *port = NULL;
	     (port = cm_port_next(port, ip_port(&id->destination)));) {
		if (likeness_of(port, id) > best) {
			best = likeness_of(port, id);
			nearest = *port;
			owner = owner_phrase(port);
		}
	}
	fabric_unlock();

	switch (best) {
	case UNRELATED:
		report(id, FINDING_CM_NO_LISTENER,
		       "found no listener; start the server first, and in the same fabric");
		break;
	case IS_ONLY_BOUND:
		report(id, FINDING_CM_NO_LISTENER,
		       "found no listener: its owner (%s) had bound the port, but not called "
		       "rdma_listen",
		       owner.text);
		break;
	case LISTENS_AT_OTHER_ADDRESS:
		report(id, FINDING_CM_WRONG_ADDRESS,
		       "missed the listener on that port (%s), which is bound to %s only",
		       owner.text, address_phrase(&nearest.claim.address).text);
		break;
	default:
		report(id, FINDING_CM_WRONG_TYPE,
		       "is for %s in %s, but the listener on that port (%s) is for %s in %s",
		       qp_type_name(id->qp_type), space_name(id->space), owner.text,
		       qp_type_name(nearest.qp_type), space_name(nearest.claim.space));
	}
}

static enum cm_reject_reason reason_of(const struct cm_message *message)
{
	if (message->attribute == CM_REJ)
		return message->reason;
	return message->reason == CM_SIDR_UNSUPPORTED ? CM_REJ_INVALID_SERVICE_ID : CM_REJ_CONSUMER;
}

static const char *meaning_of(enum cm_reject_reason reason)
{
	switch (reason) {
	case CM_REJ_INVALID_TRANSPORT_TYPE:
		return "it does not take this type of QP";
	case CM_REJ_STALE_CONNECTION:
		return "it still has a connection to this GUID and QP number, so try again";
	case CM_REJ_INVALID_GID:
		return "it has no such GID or P_Key";
	default:
		return "chapter 12 of the InfiniBand specification lists the reasons";
	}
}

/* Only the reason crosses the wire. */
static void explain_remote_rejection(const struct cm_id *id, const struct cm_message *message)
{
	enum cm_reject_reason reason = reason_of(message);

	if (reason == CM_REJ_INVALID_SERVICE_ID)
		report(id, FINDING_CM_NO_LISTENER,
		       "found no listener on that node; there, `rdma resource show cm_id` must "
		       "list "
		       "one in %s, bound to that address or to a wildcard",
		       space_name(id->space));
	else if (reason == CM_REJ_INVALID_MTU)
		report(id, FINDING_CM_PATH_MTU,
		       "asked for a path MTU of %u, which is too large for that node; give both "
		       "interfaces the same MTU",
		       128u << id->path_mtu);
	else if (reason != CM_REJ_TIMEOUT && reason != CM_REJ_CONSUMER &&
		 reason != CM_REJ_VENDOR_OPTION)
		report(id, FINDING_CM_REFUSED,
		       "was rejected by that node's connection manager, with reason %u: %s", reason,
		       meaning_of(reason));
	else if (reason == CM_REJ_TIMEOUT)
		report_dropped(
			id, FINDING_CM_ABANDONED,
			"was withdrawn: on that node, the program destroyed its id or ended");
	else
		report_dropped(
			id, FINDING_CM_REJECTED,
			"was rejected with status %u: on that node, the program rejected it, "
			"destroyed its id or ended",
			message->reason);
}

void cm_report_path_mtu(const struct cm_id *id, unsigned int wanted)
{
	if (wanted < IBV_MTU_256 || wanted > IBV_MTU_4096)
		report(id, FINDING_CM_PATH_MTU,
		       "was rejected: its path MTU has the invalid code %u", wanted);
	else
		report(id, FINDING_CM_PATH_MTU,
		       "was rejected: it asks for a path MTU of %u, and this port's is %u; give "
		       "both "
		       "interfaces the same MTU",
		       128u << wanted, 128u << id->path_mtu);
}

void cm_report_rejection(const struct cm_id *id, const struct cm_message *message,
			 enum mad_cause cause)
{
	enum cm_reject_reason reason = reason_of(message);

	if (cause == MAD_FAULT || cm_record_of(id)->peer_had_fault ||
	    (id->peer_device && id->peer_device->removed))
		return;
	if (!id->peer_device)
		explain_remote_rejection(id, message);
	else if (reason == CM_REJ_INVALID_SERVICE_ID)
		explain_no_listener(id);
	else if (cm_has_crossed_another(id))
		return;
	else if (cause == MAD_OWNER_GONE)
		report(id, FINDING_CM_PEER_GONE,
		       "was not yet established when the peer's process ended");
	else if (cause == MAD_ID_DESTROYED)
		report_dropped(
			id, FINDING_CM_ABANDONED,
			"was not yet established when the peer destroyed its id, or its listener");
	else
		report_dropped(id, FINDING_CM_REJECTED,
			       "was rejected by the peer's program, with status %u; the event's "
			       "private data may say why",
			       message->reason);
}

void cm_report_private_data(const struct cm_id *id, enum cm_attribute attribute, size_t size,
			    size_t limit)
{
	report(id, FINDING_CM_PRIVATE_DATA,
	       "was given %zu bytes of private data, but a %s holds %zu", size,
	       cm_attribute_name(attribute), limit);
}

void cm_trace_event(const struct cm_id *id, const struct rdma_ucm_event_resp *event)
{
	static const char *const names[] = {
		[CM_EVENT_ADDR_RESOLVED] = "ADDR_RESOLVED",
		[CM_EVENT_ADDR_ERROR] = "ADDR_ERROR",
		[CM_EVENT_ROUTE_RESOLVED] = "ROUTE_RESOLVED",
		[CM_EVENT_CONNECT_REQUEST] = "CONNECT_REQUEST",
		[CM_EVENT_CONNECT_RESPONSE] = "CONNECT_RESPONSE",
		[CM_EVENT_UNREACHABLE] = "UNREACHABLE",
		[CM_EVENT_REJECTED] = "REJECTED",
		[CM_EVENT_ESTABLISHED] = "ESTABLISHED",
		[CM_EVENT_DISCONNECTED] = "DISCONNECTED",
		[CM_EVENT_DEVICE_REMOVAL] = "DEVICE_REMOVAL",
		[CM_EVENT_MULTICAST_JOIN] = "MULTICAST_JOIN",
		[CM_EVENT_TIMEWAIT_EXIT] = "TIMEWAIT_EXIT",
	};

	trace("cm_event device=%s qp=%u event=RDMA_CM_EVENT_%s status=%d id=%u src=%s dst=%s "
	      "dest_qp=%u",
	      id->device ? id->device->name : "none", id->qp_number, names[event->event],
	      (int)event->status, id->handle, address_phrase(&id->source).text,
	      address_phrase(&id->destination).text, id->connection.remote_qp_number);
}
