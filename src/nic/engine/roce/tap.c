#include "nic/engine/roce/tap.h"

#include <string.h>

#include "nic/engine/link/capture.h"
#include "nic/engine/memory/buffers.h"
#include "nic/engine/packet/codec.h"
#include "nic/engine/packet/grh.h"

#define FIRST_SOURCE_PORT 0xc000
#define DEFAULT_HOP_LIMIT 64

/* Where to copy a run of packets, and their network header. */
struct tap {
	struct engine *engine;
	unsigned int device;
	bool is_inbound;
	bool to_capture, to_sniffers;
	struct packet_path path;
};

/* As in Linux, both directions of a connection have one source port, which its QP numbers give. */
static void complete_path(struct packet_path *path, const struct packet *packet)
{
	uint32_t both = packet->source_qp ^ (packet->multicast ? 0 : packet->dest_qp);

	path->source_port = FIRST_SOURCE_PORT | (both ^ both >> 14);
	path->destination_port =
		node_has_peer(&path->destination) ? fabric->node.udp_port : ROCE_V2_PORT;
	mac_of_gid(&path->source, path->source_mac);
	mac_of_gid(&path->destination, path->destination_mac);
}

static void show_frame(const struct tap *tap, const uint8_t *frame, uint32_t length)
{
	if (tap->to_capture)
		capture_add(tap->engine, tap->device, tap->is_inbound, frame, length);
	if (tap->to_sniffers)
		tap->engine->sniff(tap->engine, tap->device, frame, length);
}

static void show_packet(const struct tap *tap, const struct packet *packet, const uint8_t *payload)
{
	uint8_t frame[LARGEST_PACKET_FRAME];

	show_frame(tap, frame, packet_encode_frame(frame, &tap->path, packet, payload));
}

static void show_arrival(const struct tap *tap, const struct wire_arrival *arrival)
{
	struct packet_path path = arrival->path;
	uint8_t frame[LARGEST_PACKET_FRAME];

	mac_of_gid(&path.source, path.source_mac);
	mac_of_gid(&path.destination, path.destination_mac);
	memcpy(frame + ETH_HLEN + network_header_size(path.header), arrival->bytes, arrival->size);
	show_frame(tap, frame, network_encode_frame(frame, &path, arrival->size));
}

static void show_run(const struct tap *tap, const struct packet *run, const uint8_t *data)
{
	const uint8_t *payload = data + packet_data_size(run) - run->length;

	for (uint32_t i = 0; i < packet_count(run); i++) {
		const struct packet packet = packet_slice(run, i, 1);

		show_packet(tap, &packet, payload + (size_t)i * mtu_bytes(run->mtu));
	}
}

/* The requester copies no payload for a link that discards it. */
static void show_next_request(const struct tap *tap, const struct engine_qp *qp,
			      const struct packet *run)
{
	const struct accessor who = qp_accessor(qp);
	uint8_t payload[LARGEST_PAYLOAD] = { 0 };
	struct work_request work;

	qp->sq->ops->read(qp->sq, qp->requester.next.position, &work);
	for (uint32_t i = 0; i < packet_count(run); i++) {
		const struct packet packet = packet_slice(run, i, 1);

		if (packet_traits(run) & IS_ATOMIC)
			memcpy(payload,
			       &(struct atomic_payload){ htobe64(work.atomic.operand),
							 htobe64(work.atomic.compare) },
			       sizeof(struct atomic_payload));
		else
			buffers_gather(&who, &work.buffers,
				       qp->requester.next.offset + i * mtu_bytes(run->mtu), payload,
				       packet.length);
		show_packet(tap, &packet, payload);
	}
}

void tap_sent(struct engine *engine, unsigned int device, const struct engine_qp *qp,
	      const struct packet *run, const uint8_t *data)
{
	struct tap tap = {
		.engine = engine,
		.device = device,
		.to_capture = engine->capture,
		.to_sniffers = fabric->devices[device].has_sniffers,
		.path = packet_transport(run) == TRANSPORT_UD
				? network_decode_grh(data, run->network_header)
				: path_along(&fabric->devices[device], &qp->attr.ah_attr.grh),
	};

	complete_path(&tap.path, run);
	if (!run->length)
		show_packet(&tap, run, NULL);
	else if (data)
		show_run(&tap, run, data);
	else if (!(packet_traits(run) & IS_RESPONSE))
		show_next_request(&tap, qp, run);
	if (tap.to_capture)
		capture_flush(engine);
}

static unsigned int source_device(const struct packet *packet)
{
	return packet->source_qp / QP_NUMBERS_PER_DEVICE % fabric->device_count;
}

/*
 * Shared memory does not carry a connected QP's network header. Its two ends normally mirror each
 * other's address vectors, and failing that, the QP numbers tell the devices.
 */
static struct packet_path infer_path(unsigned int device, const struct engine_qp *qp,
				     const struct packet *packet)
{
	static const uint8_t gid_indexes[] = { [NETWORK_HEADER_GRH] = GID_LINK_LOCAL_V1,
					       [NETWORK_HEADER_IPV6] = GID_LINK_LOCAL_V2,
					       [NETWORK_HEADER_IPV4] = GID_ADDRESS_V2 };
	struct ibv_global_route route = { .sgid_index = gid_indexes[packet->network_header],
					  .hop_limit = DEFAULT_HOP_LIMIT };

	if (qp && qp->attr.dest_qp_num == packet->source_qp &&
	    qp->network_header == packet->network_header)
		route = qp->attr.ah_attr.grh;
	memcpy(&route.dgid, &fabric->devices[device].gids[route.sgid_index], sizeof(route.dgid));
	return path_along(&fabric->devices[source_device(packet)], &route);
}

/* Skips the capture and the sniffers that got the packets when they were sent. */
void tap_received(unsigned int device, const struct engine_qp *qp, const struct rx_packet *rx)
{
	const struct packet *run = rx->packet;
	struct tap tap = {
		.engine = rx->link->engine,
		.device = device,
		.is_inbound = true,
		.to_capture = rx->link->engine->capture && !rx->link->shares_capture,
	};

	if (rx->arrival)
		tap.path = rx->arrival->path;
	else if (packet_transport(run) == TRANSPORT_UD)
		tap.path = network_decode_grh(rx->data, run->network_header);
	else
		tap.path = infer_path(device, qp, run);
	tap.to_sniffers = fabric->devices[device].has_sniffers &&
			  device_by_gid(&tap.path.source) != &fabric->devices[device];
	if (!tap.to_capture && !tap.to_sniffers)
		return;
	complete_path(&tap.path, run);
	if (rx->arrival)
		show_arrival(&tap, rx->arrival);
	else
		show_run(&tap, run, rx->data);
	if (tap.to_capture)
		capture_flush(tap.engine);
}
