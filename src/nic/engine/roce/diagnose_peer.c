/*
 * Why packets get no response, or arrive nowhere. The peer's QP is in another process, but its
 * record in the fabric shows how it has been set up.
 */
#include <arpa/inet.h>
#include <byteswap.h>
#include <net/if.h>

#include "nic/engine/roce/diagnose.h"
#include "nic/fabric/layout.h"

static const char *gid_text(const union ibv_gid *gid, char text[static INET6_ADDRSTRLEN])
{
	return inet_ntop(AF_INET6, gid, text, INET6_ADDRSTRLEN);
}

static const char *device_name_of(uint32_t qp_number)
{
	return fabric->devices[qp_number / QP_NUMBERS_PER_DEVICE].name;
}

static bool diagnose_port(struct diagnosis *diagnosis, const struct fabric_device *device)
{
	return device->toggled_flags & IFF_UP &&
	       diagnose(diagnosis, FINDING_PORT_DOWN,
			"the port of %s is down, because its interface %s has been set down",
			device->name, device->netdev);
}

static bool any_device_is_removed(void)
{
	for (unsigned int device = 0; device < fabric->device_count; device++) {
		if (fabric->devices[device].removed)
			return true;
	}
	return false;
}

static bool diagnose_gid(struct diagnosis *diagnosis, const union ibv_gid *gid)
{
	char text[INET6_ADDRSTRLEN];

	return !any_device_is_removed() &&
	       diagnose(diagnosis, FINDING_UNKNOWN_GID,
			"no port has the destination GID %s; take the peer's from ibv_query_gid()",
			gid_text(gid, text));
}

static const struct qp_record *find_live_qp(uint32_t number)
{
	const struct qp_record *qp = number <= PSN_MASK ? qp_record_find(number) : NULL;

	return qp && process_is_alive(process_in_slot(qp->resource.owner)) ? qp : NULL;
}

/* A swap of 32 bits moves the low byte out of dest_qp_num, which has 24, so any of 256 may fit. */
static const struct qp_record *find_swapped_qp(uint32_t number)
{
	const struct qp_record *qp = find_live_qp(bswap_32(number) >> 8);

	for (uint32_t low = 0; !qp && low <= UINT8_MAX; low++) {
		qp = find_live_qp(bswap_32(number) | low);
		if (qp && qp->resource.owner == this_process->slot && qp->remote_number == number)
			qp = NULL;
	}
	return qp;
}

static bool diagnose_absence(struct diagnosis *diagnosis, const struct fabric_device *device,
			     uint32_t number)
{
	const struct qp_record *swapped;

	if (find_live_qp(number))
		return diagnose(diagnosis, FINDING_NO_PEER,
				"QP %u is on %s, but the destination GID is that of %s", number,
				device_name_of(number), device->name);
	if (device_has_had_qp(device, number))
		return diagnose(diagnosis, FINDING_PEER_GONE,
				"QP %u has been destroyed, or its process has ended", number);
	diagnose(diagnosis, FINDING_NO_PEER, "%s has no QP %u", device->name, number);
	swapped = find_swapped_qp(number);
	if (swapped)
		diagnosis_add(diagnosis, ", but there is a QP %u: the same with its bytes swapped",
			      swapped->resource.id);
	return true;
}

static bool types_match(enum ibv_qp_type sender, enum ibv_qp_type receiver)
{
	return receiver == (sender == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : sender);
}

bool diagnose_receiver(struct diagnosis *diagnosis, enum ibv_qp_type sender,
		       const struct qp_record *peer)
{
	enum ibv_qp_state state = peer->state;

	if (!types_match(sender, peer->type))
		return diagnose(diagnosis, FINDING_TYPE_MISMATCH,
				"the sender is of type %s, but QP %u is of type %s",
				qp_type_name(sender), peer->resource.id, qp_type_name(peer->type));
	if (state < IBV_QPS_RTR)
		return diagnose(
			diagnosis, FINDING_PEER_NOT_READY,
			"QP %u is in %s, and drops packets until it is in RTR; send only once "
			"the peer has said that it is ready",
			peer->resource.id, qp_state_name(state));
	return state == IBV_QPS_ERR && !peer->faults_hit &&
	       diagnose(diagnosis, FINDING_PEER_IN_ERROR,
			"QP %u is in the error state, after a failure or a disconnection",
			peer->resource.id);
}

/* Sets `peer` to the peer's record, if packets can reach it. Needs the fabric's lock. */
static bool diagnose_path(struct diagnosis *diagnosis, const struct engine_qp *qp,
			  const union ibv_gid *gid, uint32_t number, const struct qp_record **peer)
{
	const struct fabric_device *device = device_by_gid(gid);

	*peer = NULL;
	if (!device_carries_traffic(qp->device))
		return diagnose_port(diagnosis, &fabric->devices[qp->device]);
	if (!device)
		return diagnose_gid(diagnosis, gid);
	if (!device_carries_traffic(device->index))
		return diagnose_port(diagnosis, device);
	*peer = number / QP_NUMBERS_PER_DEVICE == device->index ? find_live_qp(number) : NULL;
	if (!*peer)
		return diagnose_absence(diagnosis, device, number);
	return diagnose_receiver(diagnosis, qp->type, *peer);
}

static bool follows_a_fault(const struct engine_qp *qp, const struct diagnosis *diagnosis)
{
	return qp->record->faults_hit &&
	       (diagnosis->kind == FINDING_PEER_GONE || diagnosis->kind == FINDING_PEER_IN_ERROR);
}

void report_undeliverable(const struct engine_qp *qp, const union ibv_gid *gid, uint32_t number)
{
	struct finding finding = qp_describe_request(qp, qp->requester.next.position);
	const struct qp_record *peer;
	struct diagnosis diagnosis;
	bool found;

	fabric_lock_to_read();
	found = diagnose_path(&diagnosis, qp, gid, number, &peer);
	if (!found && peer)
		found = diagnose(
			&diagnosis, FINDING_RECEIVER_STALLED,
			"the receiving process has taken no packet for two seconds, so more "
			"are dropped; is it stopped?");
	fabric_unlock();
	if (!found || follows_a_fault(qp, &diagnosis))
		return;
	finding.kind = diagnosis.kind;
	finding.peer_qp = number;
	finding_report(&finding, "%s", diagnosis.cause);
}

static bool diagnose_long_packet(struct diagnosis *diagnosis, const struct engine_qp *qp)
{
	return qp->requester.lost_long_packet &&
	       diagnose(diagnosis, FINDING_MTU_ABOVE_PORT,
			"its packets of up to %u bytes (path_mtu) do not fit the MTU of %u on "
			"the way, and are lost",
			mtu_bytes(qp->attr.path_mtu), path_port_mtu(qp));
}

static bool diagnose_connection(struct diagnosis *diagnosis, const struct engine_qp *qp,
				const struct qp_record *peer)
{
	const struct requester *requester = &qp->requester;
	uint32_t number = peer->resource.id, expected = peer->receive_psn;

	if (peer->remote_number != qp->number)
		return diagnose(diagnosis, FINDING_PEER_CONNECTED_ELSEWHERE,
				"QP %u has dest_qp_num %u, not %u", number, peer->remote_number,
				qp->number);
	if (peer->remote_device != qp->device)
		return diagnose(diagnosis, FINDING_PEER_CONNECTED_ELSEWHERE,
				"the destination GID of QP %u is not that of %s, where QP %u is",
				number, fabric->devices[qp->device].name, qp->number);
	if (expected != requester->new_psn && !requester_awaits(requester, expected))
		return diagnose(diagnosis, FINDING_PSN_MISMATCH,
				"it has PSN %u, but QP %u expects %u; each side's sq_psn must be "
				"the other's rq_psn",
				requester->oldest.psn, number, expected);
	return diagnose_long_packet(diagnosis, qp);
}

/* Shared memory loses nothing, so with both ends set up correctly a fault is the likely cause. */
static bool diagnose_no_response(struct diagnosis *diagnosis, const struct engine_qp *qp,
				 const struct qp_record *peer)
{
	return !qp->record->faults_hit && !peer->faults_hit &&
	       !fabric->devices[qp->device].link_changes &&
	       !fabric->devices[peer->resource.device].link_changes &&
	       diagnose(diagnosis, FINDING_NO_RESPONSE,
			"QP %u was not ready when the packets came, or its responses were lost",
			peer->resource.id);
}

/* One timeout on a network is ordinary loss. */
static bool diagnose_remote_timeout(struct diagnosis *diagnosis, const struct engine_qp *qp)
{
	const struct requester *requester = &qp->requester;
	char text[INET6_ADDRSTRLEN];

	if (qp->record->faults_hit || (requester->retries_left == qp->attr.retry_cnt &&
				       requester->retries_left && qp_ack_timeout(qp)))
		return false;
	if (diagnose_long_packet(diagnosis, qp))
		return true;
	return diagnose(
		diagnosis, FINDING_NO_RESPONSE,
		"nothing acknowledges PSN %u at %s; on that node, look whether QP %u exists, "
		"is in RTR, names QP %u and expects that PSN, whether its --peers has this "
		"node, and whether UDP port %u is its port too and open both ways",
		requester->oldest.psn, gid_text(&qp->attr.ah_attr.grh.dgid, text),
		qp->attr.dest_qp_num, qp->number, fabric->node.udp_port);
}

bool diagnose_timeout(struct diagnosis *diagnosis, const struct engine_qp *qp)
{
	const struct qp_record *peer;
	bool found;

	if (qp->requester.route.via_gateway && device_carries_traffic(qp->device))
		return diagnose_remote_timeout(diagnosis, qp);
	fabric_lock_to_read();
	found = diagnose_path(diagnosis, qp, &qp->attr.ah_attr.grh.dgid, qp->attr.dest_qp_num,
			      &peer);
	if (!found && peer && peer->state != IBV_QPS_ERR)
		found = diagnose_connection(diagnosis, qp, peer) ||
			diagnose_no_response(diagnosis, qp, peer);
	fabric_unlock();
	return found && !follows_a_fault(qp, diagnosis);
}

/*
 * A peer that has gone or failed may be part of an orderly end. A PSN that is too low is reported
 * by the responder.
 */
bool diagnose_setup(struct diagnosis *diagnosis, const struct engine_qp *qp)
{
	const struct qp_record *peer;
	bool found;

	if (qp->requester.route.via_gateway)
		return false;
	fabric_lock_to_read();
	found = diagnose_path(diagnosis, qp, &qp->attr.ah_attr.grh.dgid, qp->attr.dest_qp_num,
			      &peer);
	if (!found && peer && peer->state != IBV_QPS_ERR)
		found = diagnose_connection(diagnosis, qp, peer) &&
			(diagnosis->kind != FINDING_PSN_MISMATCH ||
			 psn_distance(qp->requester.oldest.psn, peer->receive_psn) > PSN_MASK / 2);
	fabric_unlock();
	return found && diagnosis->kind != FINDING_PEER_GONE &&
	       diagnosis->kind != FINDING_PEER_IN_ERROR;
}

bool diagnose_rnr(struct diagnosis *diagnosis, const struct engine_qp *qp)
{
	if (qp->record->faults_hit & 1u << FAULT_RNR)
		return false;
	diagnose(diagnosis, FINDING_NO_RECEIVE, "QP %u has no receive request posted, and ",
		 qp->attr.dest_qp_num);
	if (qp->attr.rnr_retry == RETRY_FOR_EVER)
		diagnosis_add(diagnosis, "with rnr_retry 7 the sender waits for one without end");
	else
		diagnosis_add(diagnosis, "the sender has rnr_retry %u", qp->attr.rnr_retry);
	diagnosis_add(diagnosis, "; post receives before the peer sends");
	return true;
}

void report_nak(struct engine_qp *qp, enum syndrome syndrome)
{
	struct finding finding = qp_describe_request(qp, qp->requester.oldest.position);

	qp_end_wait(qp);
	if (!qp->requester.route.via_gateway) {
		finding_claim(&finding);
		stats_discount(qp->record->failure_counted_in, STAT_FAILURES);
		return;
	}
	finding.kind = FINDING_REMOTE_ERROR;
	finding.peer_qp = qp->attr.dest_qp_num;
	finding.peer_is_remote = true;
	finding_report(&finding, "the peer sent %s; a run on that node has the cause",
		       syndrome == SYNDROME_NAK_REMOTE_ACCESS
			       ? "a remote access error: a wrong rkey, range or right"
		       : syndrome == SYNDROME_NAK_INVALID_REQUEST
			       ? "an invalid request error: a short receive, a right that its QP "
				 "lacks, another MTU or a misaligned address"
			       : "a remote operation error: its receive request is at fault");
}

void report_bad_response(const struct engine_qp *qp, const struct packet *response)
{
	struct diagnosis diagnosis;

	if (!run_fits_mtu(response, response->length, qp->attr.path_mtu))
		diagnose(&diagnosis, FINDING_MTU_MISMATCH,
			 "the response has a packet of %u bytes, and QP %u has path_mtu %u; both "
			 "ends must have the same",
			 MIN(response->length, mtu_bytes(response->mtu)), qp->number,
			 mtu_bytes(qp->attr.path_mtu));
	else
		diagnose(&diagnosis, FINDING_PROTOCOL_ERROR,
			 "the response at PSN %u, with opcode %#x and %u bytes, does not fit the "
			 "request",
			 response->psn, response->opcode, response->length);
	qp_report(qp, qp->requester.oldest.position, &diagnosis);
}
