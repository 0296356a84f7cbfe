/* Traffic that the software NIC could carry but an adapter cannot. --check refuses it too. */
#include "nic/engine/packet/grh.h"
#include "nic/engine/roce/diagnose.h"
#include "nic/fabric/layout.h"

uint32_t path_port_mtu(const struct engine_qp *qp)
{
	const struct route *route = &qp->requester.route;
	uint32_t own = device_rdma_mtu(&fabric->devices[qp->device]);

	return route->peer.generation ? MIN(own, device_rdma_mtu(&fabric->devices[route->device]))
				      : own;
}

/* A read request is refused in place of its responses, which would be the packets that are lost. */
bool refuses_long_packet(struct engine_qp *qp, const struct packet *packet)
{
	uint32_t length = packet_traits(packet) & IS_READ ? packet->reth.length : packet->length;

	if (MIN(length, mtu_bytes(packet->mtu)) <= path_port_mtu(qp))
		return false;
	qp->requester.lost_long_packet = true;
	/* Without --check the kernel would refuse these, and they would be counted there. */
	if (qp->requester.route.via_gateway && device_carries_traffic(qp->device))
		stat_count(qp->device, STAT_XMIT_DISCARDS, packet_count(packet));
	return true;
}

/* mlx5 rounds max_dest_rd_atomic up to a power of two. 0 if the peer's is not known. */
static unsigned int find_peers_limit(const struct engine_qp *qp)
{
	const struct qp_record *peer;
	unsigned int limit;

	fabric_lock_to_read();
	peer = qp_record_find(qp->attr.dest_qp_num);
	limit = peer ? peer->max_dest_rd_atomic : 0;
	fabric_unlock();
	return limit > 1 ? 1u << (32 - __builtin_clz(limit - 1)) : limit;
}

/*
 * Our responder finishes each read before it sees the next, so only the requester can detect this.
 */
bool refuses_another_read(struct engine_qp *qp)
{
	struct requester *requester = &qp->requester;
	struct diagnosis diagnosis;

	if (!requester->peers_read_limit && !requester->route.via_gateway)
		requester->peers_read_limit = find_peers_limit(qp);
	if (!requester->peers_read_limit || requester->reads_due < requester->peers_read_limit)
		return false;
	diagnose(&diagnosis, FINDING_TOO_MANY_READS,
		 "it makes %u reads and atomic operations in flight, and QP %u serves %u; "
		 "max_rd_atomic, here %u, must not exceed the peer's max_dest_rd_atomic",
		 requester->reads_due + 1, qp->attr.dest_qp_num, requester->peers_read_limit,
		 qp->attr.max_rd_atomic);
	qp_report(qp, requester->next.position, &diagnosis);
	/* Report it only once for a connection. */
	requester->peers_read_limit = UINT8_MAX;
	return checking();
}

bool refuses_gid_type(struct engine_qp *qp, const struct rx_packet *rx)
{
	bool is_v1 = rx->packet->network_header == NETWORK_HEADER_GRH;

	if (is_v1 != gid_is_roce_v2(qp->attr.ah_attr.grh.sgid_index))
		return false;
	if (!qp->responder.mismatch_reported)
		report_gid_types(qp, rx);
	qp->responder.mismatch_reported = true;
	return checking();
}
