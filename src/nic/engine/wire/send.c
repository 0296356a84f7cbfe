/* The wire as the transport's link: checks where a run may go, and passes it to the batch. */
#include "nic/engine/packet/grh.h"
#include "nic/engine/wire/udp.h"
#include "nic/fabric/finding.h"

/* Gives the device that the packet leaves from, or NULL if it must not leave. */
static const struct fabric_device *check_path(struct wire *wire, const struct packet_path *path,
					      const struct packet *run)
{
	const struct fabric_device *device = device_by_gid(&path->source);
	const union ibv_gid *to = &path->destination;
	struct in6_addr peer;

	if (!device)
		return NULL;
	memcpy(&peer, to, sizeof(peer));
	if (path->header == NETWORK_HEADER_GRH ||
	    memcmp(&path->source, &device->gids[GID_ADDRESS_V2], sizeof(path->source)) != 0)
		wire_report(wire, FINDING_NOT_ON_WIRE, device->index,
			    "QP %u sends to %s from a GID that is link-local or of RoCE v1, and "
			    "those stay within a node; use GID index %u at both ends",
			    run->source_qp, gid_as_address(to).text, GID_ADDRESS_V2);
	else if (!node_has_peer(to) ||
		 IN6_IS_ADDR_V4MAPPED(&peer) != (path->header == NETWORK_HEADER_IPV4))
		wire_report(wire, FINDING_NOT_ON_WIRE, device->index,
			    "QP %u sends to %s, which is not among --peers, or has another IP "
			    "version",
			    run->source_qp, gid_as_address(to).text);
	else
		return device;
	stat_count(device->index, STAT_XMIT_CONSTRAINT_ERRORS, packet_count(run));
	return NULL;
}

void send_along(struct wire *wire, struct packet_path path, const struct packet *run,
		const uint8_t *payload)
{
	const struct fabric_device *device = check_path(wire, &path, run);

	if (!device)
		return;
	batch_begin(wire, device->index);
	batch_add(wire, path, run, payload);
	batch_end(wire);
}

static bool is_reliable_request(const struct packet *packet)
{
	enum transport transport = packet_transport(packet);

	/* A responder asks for room with a blank packet. */
	return (transport == TRANSPORT_RC || transport == TRANSPORT_XRC) && packet->source_qp &&
	       !(packet_traits(packet) & IS_RESPONSE);
}

/* A datagram has its addresses with it. Any other packet has those of its QP. */
static void send_run(struct wire *wire, const struct packet *run, const uint8_t *data)
{
	const struct engine_qp *qp;

	if (packet_transport(run) == TRANSPORT_UD) {
		send_along(wire, network_decode_grh(data, run->network_header), run,
			   data + GRH_SIZE);
		return;
	}
	qp = qp_find(wire->link.engine, run->source_qp);
	if (!qp || qp->attr.dest_qp_num != run->dest_qp)
		return;
	if (is_reliable_request(run))
		window_charge(wire, qp, run);
	send_along(wire, path_of(qp), run, data);
}

static void *reserve(struct link *link, const struct packet *packet)
{
	struct wire *wire = wire_of(link);

	return !is_reliable_request(packet) || window_admits(wire) ? wire->reserved : NULL;
}

static void add_to_batch(const void *payload, void *context)
{
	struct wire *wire = context;

	batch_add(wire, path_of(wire->encoded.qp), wire->encoded.run, payload);
}

/* Encodes the run straight from the program's memory, as the only one in the batch. */
static bool encode_in_place(struct link *link, const struct packet *run,
			    const struct memory_source *source)
{
	const struct engine_qp *qp = qp_find(link->engine, run->source_qp);
	struct wire *wire = wire_of(link);

	if (delay_holds_earlier(wire, run))
		return memory_read(source->who, source->segment, source->rights, source->offset,
				   wire->reserved, run->length);
	batch_flush(wire);
	batch_begin(wire, qp->device);
	wire->encoded = (struct encoded_run){ qp, run };
	if (memory_read_in_place(source, run->length, &(struct reader){ add_to_batch, wire }))
		return true;
	wire->encoded.qp = NULL;
	batch_discard(wire);
	return false;
}

static void send_encoded(struct wire *wire, const struct packet *run)
{
	const struct engine_qp *qp = wire->encoded.qp;
	const struct packet_path path = path_of(qp);

	wire->encoded.qp = NULL;
	if (is_reliable_request(run))
		window_charge(wire, qp, run);
	if (check_path(wire, &path, run))
		batch_flush(wire);
	else
		batch_discard(wire);
}

static void send_reserved(struct link *link, const struct packet *packet)
{
	struct wire *wire = wire_of(link);

	if (wire->encoded.qp)
		send_encoded(wire, packet);
	else if (delay_holds_earlier(wire, packet))
		delay_response(link, packet, &(struct response_delay){ 0 });
	else
		send_run(wire, packet, wire->reserved);
}

/* Only a request that a fault has delayed comes here, and its QP's own window has limited those. */
static int send_past_window(struct link *link, struct link_sender *sender,
			    const struct packet *packet, const void *data)
{
	(void)sender;
	send_run(wire_of(link), packet, data);
	return 0;
}

void send_init(struct wire *wire)
{
	static const struct link_ops ops = {
		.reserve = reserve,
		.send = send_reserved,
		.encode_in_place = encode_in_place,
		.send_delayed = delay_response,
		.wait = window_wait,
		.enqueue = send_past_window,
		.take_forwarded = deliver_forwarded,
	};

	wire->link.ops = &ops;
	/* Without offloads each packet is a message, and a batch may not hold those of a run. */
	wire->link.min_in_place = fabric->node.without_offloads ? 0 : WIRE_LONG_RUN;
}
