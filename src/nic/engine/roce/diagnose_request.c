/* Why a request that has arrived is refused or dropped. */
#include <inttypes.h>

#include "nic/engine/memory/diagnose.h"
#include "nic/engine/roce/diagnose.h"
#include "nic/fabric/layout.h"
#include "nic/fabric/run.h"

static const char *request_name(const struct packet *packet)
{
	unsigned int traits = packet_traits(packet);

	if (traits & IS_ATOMIC)
		return (packet->opcode & OP_MASK) == OP_FETCH_ADD ? "fetch-and-add"
								  : "compare-and-swap";
	if (traits & (IS_WRITE | IS_READ))
		return traits & IS_WRITE ? "write" : "read";
	return traits & IS_SEND ? "send" : "request";
}

/* `awaited`: the requester will see the failure, and can then add its wr_id to the finding. */
static void report(const struct rx_packet *rx, const struct diagnosis *diagnosis, bool awaited)
{
	const struct packet *packet = rx->packet;
	bool is_remote = rx->link->lossy;
	const struct finding finding = {
		.kind = diagnosis->kind,
		.stage = awaited && !is_remote ? FINDING_UNCLAIMED : FINDING_FINAL,
		.device = MIN((is_remote ? packet->dest_qp : packet->source_qp) /
				      QP_NUMBERS_PER_DEVICE,
			      fabric->device_count - 1),
		.qp = packet->source_qp,
		.qp_is_remote = is_remote,
		.peer_qp = packet->dest_qp,
		.request = request_name(packet),
	};

	finding_report(&finding, "%s", diagnosis->cause);
}

static bool diagnose_rights(struct diagnosis *diagnosis, const struct request *request)
{
	const struct engine_qp *qp = request->qp;
	unsigned int needed = rights_needed(request->traits);

	if (needed & ~qp->attr.qp_access_flags)
		return diagnose(diagnosis, FINDING_QP_ACCESS,
				"the qp_access_flags of QP %u lack %s", qp->number,
				access_name(needed));
	return request->traits & (IS_READ | IS_ATOMIC) && !qp->attr.max_dest_rd_atomic &&
	       diagnose(
		       diagnosis, FINDING_TOO_MANY_READS,
		       "QP %u has max_dest_rd_atomic 0, so it serves no reads or atomic operations",
		       qp->number);
}

static void diagnose_invalid_request(struct diagnosis *diagnosis, const struct request *request)
{
	const struct packet *packet = request->packet;
	const struct engine_qp *qp = request->qp;

	if (qp->type == IBV_QPT_XRC_RECV && !qp_receive_queue(qp, packet->xrc_srq))
		diagnose(diagnosis, FINDING_UNKNOWN_SRQ,
			 "the process of QP %u has no SRQ %u in that QP's XRC domain", qp->number,
			 packet->xrc_srq);
	else if (!request_fits_mtu(request))
		diagnose(diagnosis, FINDING_MTU_MISMATCH,
			 "the sender has path_mtu %u and QP %u has %u; both must have the same",
			 mtu_bytes(packet->mtu), qp->number, mtu_bytes(qp->attr.path_mtu));
	else if (diagnose_rights(diagnosis, request))
		return;
	else if (request->traits & IS_ATOMIC && packet->reth.address % sizeof(uint64_t))
		diagnose(diagnosis, FINDING_MISALIGNED_ATOMIC,
			 "its remote address %#" PRIx64 " is not a multiple of 8",
			 packet->reth.address);
	else
		diagnose(diagnosis, FINDING_PROTOCOL_ERROR,
			 "opcode %#x with %u bytes cannot come at PSN %u, after %u bytes of a "
			 "message",
			 packet->opcode, packet->length, packet->psn,
			 qp->responder.message_kind ? qp->responder.offset : 0);
}

static void diagnose_access(struct diagnosis *diagnosis, const struct request *request)
{
	const struct packet *packet = request->packet;
	struct segment target = { packet->reth.address, packet->reth.length, packet->reth.key,
				  false };

	if (request->traits & IS_SEND) {
		memory_diagnose_invalidation(diagnosis, &request->who, packet->immediate);
		return;
	}
	if (request->traits & IS_WRITE)
		target = request->qp->responder.target;
	else if (request->traits & IS_ATOMIC)
		target.length = sizeof(uint64_t);
	memory_diagnose(diagnosis, &request->who, &target, rights_needed(request->traits));
}

static void diagnose_send(struct diagnosis *diagnosis, const struct request *request)
{
	const struct engine_qp *qp = request->qp;

	diagnose_receive(diagnosis, qp, &request->who, request->queue, qp->responder.position,
			 (uint64_t)qp->responder.offset + request->packet->length);
	if (diagnosis->kind == FINDING_RECEIVE_TOO_SHORT && !(request->traits & IS_LAST))
		diagnosis_add(diagnosis, ", and the message is longer still");
}

static void diagnose_no_receive(struct diagnosis *diagnosis, const struct engine_qp *qp)
{
	diagnose(diagnosis, FINDING_NO_RECEIVE,
		 "QP %u has no receive request posted%s, so the message is dropped; post receives "
		 "before the peer sends",
		 qp->number, qp->rq && qp->rq->shared ? " to its SRQ" : "");
}

void report_refusal(const struct request *request, enum syndrome syndrome)
{
	const struct engine_qp *qp = request->qp;
	struct diagnosis diagnosis;

	/* A reliable requester reports its own RNR wait, as only it knows how that ends. */
	if (request->hit_by_fault || (syndrome == SYNDROME_RNR_NAK && qp->ops->reliable))
		return;
	if (syndrome == SYNDROME_RNR_NAK)
		diagnose_no_receive(&diagnosis, qp);
	else if (syndrome == SYNDROME_NAK_REMOTE_ACCESS)
		diagnose_access(&diagnosis, request);
	else if (request->receive_status != IBV_WC_SUCCESS)
		diagnose_send(&diagnosis, request);
	else
		diagnose_invalid_request(&diagnosis, request);
	report(request->rx, &diagnosis, qp->ops->reliable);
}

void count_responder_failure(const struct request *request)
{
	struct qp_record *requester;

	stat_count(request->qp->device, STAT_FAILURES, 1);
	if (request->rx->link->lossy || this_process->run == NO_RUN || !fabric_try_lock())
		return;
	requester = qp_record_find(request->packet->source_qp);
	if (requester)
		requester->failure_counted_in = run_containing_both(
			this_process->run, process_in_slot(requester->resource.owner)->run);
	fabric_unlock();
}

static enum ibv_qp_type sender_type(const struct packet *packet)
{
	switch (packet_transport(packet)) {
	case TRANSPORT_UC:
		return IBV_QPT_UC;
	case TRANSPORT_UD:
		return IBV_QPT_UD;
	case TRANSPORT_XRC:
		return IBV_QPT_XRC_SEND;
	default:
		return IBV_QPT_RC;
	}
}

/*
 * Nothing tells a program that its UC or UD packets have been read on another node. So even a
 * correct peer may destroy, reset or disconnect its QP while some are on their way.
 */
static bool is_late(const struct engine_qp *qp, const struct rx_packet *rx)
{
	bool has_existed;

	/* The record keeps its port through a reset, and a new QP has none. */
	if (qp)
		return qp->attr.qp_state == IBV_QPS_ERR ||
		       (qp->attr.qp_state == IBV_QPS_RESET && qp->record->port);
	fabric_lock_to_read();
	has_existed = device_has_had_qp(&fabric->devices[rx->arrival->device], rx->packet->dest_qp);
	fabric_unlock();
	return has_existed;
}

void report_stray_packet(const struct engine_qp *qp, const struct rx_packet *rx)
{
	const struct packet *packet = rx->packet;
	enum ibv_qp_type sender = sender_type(packet);
	struct diagnosis diagnosis;

	/* A reliable requester retransmits, and reports the cause itself if that fails. */
	if ((sender != IBV_QPT_UC && sender != IBV_QPT_UD) || !(packet_traits(packet) & IS_FIRST))
		return;
	/* No finding for multicast: a group's QPs join and leave at any time. */
	if (packet->multicast && !(qp && qp_receives(qp)))
		return;
	if (rx->arrival && is_late(qp, rx))
		return;
	if (!qp && rx->arrival)
		diagnose(&diagnosis, FINDING_NO_PEER, "%s has had no QP %u since this node started",
			 fabric->devices[rx->arrival->device].name, packet->dest_qp);
	else if (!qp)
		diagnose(&diagnosis, FINDING_PEER_GONE, "QP %u has been destroyed",
			 packet->dest_qp);
	else if (sender == IBV_QPT_UD && qp->type == IBV_QPT_UD && qp_receives(qp))
		diagnose(&diagnosis, FINDING_WRONG_QKEY, "it has Q_Key %#x, but QP %u has %#x",
			 packet->deth.qkey, qp->number, qp->attr.qkey);
	else if (!diagnose_receiver(&diagnosis, sender, qp->record))
		return;
	report(rx, &diagnosis, false);
}

/* Loss only makes a PSN too high. An adapter would treat one that is too low as a duplicate. */
void report_early_psn(const struct request *request)
{
	const struct engine_qp *qp = request->qp;
	struct diagnosis diagnosis;

	diagnose(&diagnosis, FINDING_PSN_MISMATCH,
		 "it has PSN %u, but QP %u expects %u; each side's sq_psn must be the other's "
		 "rq_psn",
		 request->packet->psn, qp->number, qp->responder.expected_psn);
	report(request->rx, &diagnosis, true);
}

void report_gid_types(const struct engine_qp *qp, const struct rx_packet *rx)
{
	unsigned int index = qp->attr.ah_attr.grh.sgid_index;
	struct diagnosis diagnosis;

	diagnose(&diagnosis, FINDING_GID_TYPE_MISMATCH,
		 "the sender's GID is of type RoCE v%d, and QP %u has GID index %u, of type RoCE "
		 "v%d; between adapters nothing would arrive",
		 gid_is_roce_v2(index) ? 1 : 2, qp->number, index, gid_is_roce_v2(index) ? 2 : 1);
	report(rx, &diagnosis, qp->ops->reliable && checking());
}

void report_lost_datagram(const struct engine_qp *qp, const struct rx_packet *rx,
			  const uint16_t *position)
{
	const struct accessor who = qp_accessor(qp);
	struct diagnosis diagnosis;

	stat_count(qp->device, STAT_FAILURES, position != NULL);
	if (position)
		diagnose_receive(&diagnosis, qp, &who, qp->rq, *position,
				 packet_data_size(rx->packet));
	else
		diagnose_no_receive(&diagnosis, qp);
	if (diagnosis.kind == FINDING_RECEIVE_TOO_SHORT)
		diagnosis_add(&diagnosis, "; a datagram's %u come after a GRH of %u",
			      rx->packet->length, GRH_SIZE);
	report(rx, &diagnosis, false);
}
