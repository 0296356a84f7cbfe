/* Checks a peer's packet, and hands it to the transport: this process's, or that of its QP's. */
#include <netinet/ip.h>

#include "nic/engine/packet/icrc.h"
#include "nic/engine/roce/gsi.h"
#include "nic/engine/roce/roce.h"
#include "nic/engine/roce/tap.h"
#include "nic/engine/wire/udp.h"
#include "nic/fabric/finding.h"

struct forwarded_packet {
	struct wire_arrival arrival;
	uint8_t bytes[LARGEST_PACKET];
};

static void drop_malformed(struct wire *wire, const struct wire_arrival *arrival,
			   const char *reason)
{
	stat_count(arrival->device, STAT_RCV_ERRORS, 1);
	wire_report(wire, FINDING_MALFORMED_PACKET, arrival->device,
		    "a packet of %u bytes from %s is dropped: %s", arrival->size,
		    gid_as_address(&arrival->path.source).text, reason);
}

static void count_event(const struct engine_qp *qp, unsigned int device, enum stat_id id)
{
	if (qp)
		qp_count(qp, id, 1);
	else
		stat_count(device, id, 1);
}

static bool is_congestion_marked(const struct wire_arrival *arrival)
{
	return IPTOS_ECN(arrival->path.traffic_class) == IPTOS_ECN_CE;
}

/* Fills in what a connected QP's packets leave out. False if it is from another than the peer. */
static bool complete_for_connection(const struct engine_qp *qp, const struct packet_path *path,
				    struct packet *packet)
{
	if (!qp_receives(qp))
		return true;
	if (memcmp(&qp->attr.ah_attr.grh.dgid, &path->source, sizeof(path->source)) != 0)
		return false;
	packet->source_qp = qp->attr.dest_qp_num;
	if (packet_traits(packet) & IS_LAST)
		packet->mtu = MAX(packet->mtu, qp->attr.path_mtu);
	return true;
}

static bool is_for_qp(const struct engine_qp *qp, const struct wire_arrival *arrival,
		      struct packet *packet)
{
	return qp->device == arrival->device &&
	       (packet_transport(packet) == TRANSPORT_UD ||
		complete_for_connection(qp, &arrival->path, packet));
}

static void deliver_with_grh(struct wire *wire, struct rx_packet rx)
{
	uint8_t data[GRH_SIZE + LARGEST_PAYLOAD];
	const char *reason = NULL;

	network_encode_grh(data, &rx.arrival->path, rx.arrival->size);
	memcpy(data + GRH_SIZE, rx.data, rx.packet->length);
	rx.data = data;
	if (rx.packet->dest_qp == GSI_QP_NUMBER)
		reason = gsi_receive(&rx);
	else
		roce_receive(&rx);
	if (reason)
		drop_malformed(wire, rx.arrival, reason);
}

/* `qp` is NULL if the node has none of that number. */
static void deliver_here(struct wire *wire, const struct engine_qp *qp,
			 const struct wire_arrival *arrival)
{
	struct packet packet;
	struct rx_packet rx = { .link = &wire->link, .packet = &packet, .arrival = arrival };
	const char *reason;

	if (unlikely(arrival->bytes[0] == OPCODE_CNP)) {
		count_event(qp, arrival->device, STAT_CNP_IGNORED);
		return;
	}
	reason = packet_decode(arrival->bytes, arrival->size, &packet, &rx.data);
	if (unlikely(reason)) {
		drop_malformed(wire, arrival, reason);
		return;
	}
	packet.network_header = arrival->path.header;
	if (unlikely(is_congestion_marked(arrival)))
		count_event(qp, arrival->device, STAT_ECN_MARKED);
	wire->saw_one_sided |= !(packet_traits(&packet) & (IS_SEND | IS_RESPONSE));

	if (qp && unlikely(!is_for_qp(qp, arrival, &packet))) {
		roce_drop(&rx);
	} else if (packet_transport(&packet) == TRANSPORT_UD) {
		deliver_with_grh(wire, rx);
	} else {
		/* The wire always has room for responses, so this is a long read's next part. */
		while (roce_receive(&rx) == RX_BUSY)
			continue;
	}
}

/* Returns false if no other process has the QP. What does not fit its ring is lost. */
static bool forward(struct wire *wire, const struct wire_arrival *arrival, uint32_t qp_number)
{
	struct engine *engine = wire->link.engine;
	const struct route route = route_find_cached(engine, &arrival->path.destination, qp_number);
	struct forwarded_packet copy;

	/* The cached route may outlive its process, whose late packets are no overflow. */
	if (!route.peer.generation || route.peer.slot == this_process->slot ||
	    process_in_slot(route.peer.slot)->generation != route.peer.generation ||
	    !process_is_alive(process_in_slot(route.peer.slot)))
		return false;
	copy.arrival = *arrival;
	memcpy(copy.bytes, arrival->bytes, arrival->size);
	stat_count(arrival->device,
		   links_forward(engine, route.peer, &copy,
				 offsetof(struct forwarded_packet, bytes) + arrival->size)
			   ? STAT_UDP_FORWARDED
			   : STAT_UDP_OVERFLOWS,
		   1);
	steering_probe(wire, arrival->device);
	return true;
}

void deliver_forwarded(struct link *link, const void *data, uint32_t size)
{
	struct wire_arrival arrival;

	memcpy(&arrival, data, sizeof(arrival));
	arrival.bytes = (const uint8_t *)data + size - arrival.size;
	deliver_here(wire_of(link), qp_find(link->engine, bth_dest_qp(arrival.bytes)), &arrival);
}

static void drop_for_icrc(struct wire *wire, const struct wire_arrival *arrival)
{
	stat_count(arrival->device, STAT_ICRC_ERRORS, 1);
	wire_report(
		wire, FINDING_WRONG_ICRC, arrival->device,
		"a packet from %s is dropped for its ICRC, which covers addresses and ports; if "
		"all are, there is NAT on the path, such as a container's published port, and "
		"RoCE cannot cross that",
		gid_as_address(&arrival->path.source).text);
}

static void deliver_one(struct wire *wire, struct wire_arrival *arrival)
{
	const struct engine_qp *qp;
	uint32_t number;

	if (unlikely(arrival->size < BTH_SIZE + ICRC_SIZE || arrival->size > LARGEST_PACKET ||
		     arrival->size % PAYLOAD_ALIGNMENT)) {
		drop_malformed(wire, arrival, "no RoCE packet has that size");
		return;
	}
	if (unlikely(!icrc_check(&arrival->path, arrival->bytes, arrival->size))) {
		drop_for_icrc(wire, arrival);
		return;
	}
	number = bth_dest_qp(arrival->bytes);
	qp = qp_find(wire->link.engine, number);
	if (likely(qp) || number == GSI_QP_NUMBER || !forward(wire, arrival, number))
		deliver_here(wire, qp, arrival);
}

/* How many packets from this Middle on the QP would take in sequence, at the most. */
static uint32_t expected_from(const struct engine_qp *qp, const struct packet *middle)
{
	if (!(packet_traits(middle) & IS_RESPONSE))
		return middle->psn == qp->responder.expected_psn ? UINT32_MAX : 0;
	if (middle->psn != qp->requester.oldest.psn)
		return 0;
	return psn_distance(middle->psn, qp->requester.new_psn);
}

/*
 * Hands the transport up to `most` Middle packets as one run, and returns how many. Whatever is
 * unusual, or is aimed at by a fault or a capture, is left to go packet by packet.
 */
static uint32_t deliver_middles(struct wire *wire, const struct wire_arrival *arrival,
				uint32_t most)
{
	struct packet run;
	struct rx_packet rx = { .link = &wire->link, .packet = &run, .arrival = arrival };
	const struct engine_qp *qp;
	uint32_t count;

	if (packet_decode(arrival->bytes, arrival->size, &run, &rx.data) ||
	    !packet_is_plain_middle(&run) || is_congestion_marked(arrival))
		return 0;
	qp = qp_find(wire->link.engine, run.dest_qp);
	if (!qp || qp->faults || port_is_tapped(qp->engine, qp->port) ||
	    run.mtu != qp->attr.path_mtu || !is_for_qp(qp, arrival, &run))
		return 0;
	most = MIN(most, sizeof(wire->receiving.merged) / run.length);
	count = packet_merge_middles(arrival->bytes, MIN(most, expected_from(qp, &run)),
				     &arrival->path, &run, wire->receiving.merged);
	if (count) {
		run.network_header = arrival->path.header;
		rx.data = wire->receiving.merged;
		wire->saw_one_sided |= (packet_traits(&run) & IS_WRITE) != 0;
		roce_receive(&rx);
	}
	return count;
}

uint32_t deliver_datagrams(struct wire *wire, struct wire_arrival *arrival, uint32_t size)
{
	uint32_t count = 0;

	if (unlikely(!device_carries_traffic(arrival->device)))
		return 1;
	if (arrival->size && size >= 2 * arrival->size)
		count = deliver_middles(wire, arrival, size / arrival->size);
	if (count)
		return count;
	deliver_one(wire, arrival);
	return 1;
}
