/*
 * Cuts the transport's runs into packets, and gathers those for one system call. That is made when
 * the engine's lock is released, or sooner if there is much.
 */
#include <assert.h>
#include <errno.h>
#include <netinet/udp.h>

#include "nic/engine/wire/udp.h"
#include "nic/fabric/finding.h"
#include "nic/util/sys.h"

/* Linux's limit for UDP_SEGMENT, until 6.9 doubled it. */
#define MOST_SEGMENTS 64
#define DEFAULT_HOP_LIMIT 64

/* A First and a Last may each take a message of their own, and the Middles need not fill theirs. */
_Static_assert(WIRE_MAX_RUN / 256 / MOST_SEGMENTS + 3 <= SEND_BATCH,
	       "an empty batch holds any run");

static void add_control(struct msghdr *header, int level, int type, const void *value, size_t size)
{
	struct cmsghdr *control = (void *)((char *)header->msg_control + header->msg_controllen);

	memset(control, 0, CMSG_SPACE(size));
	*control = (struct cmsghdr){ .cmsg_len = CMSG_LEN(size),
				     .cmsg_level = level,
				     .cmsg_type = type };
	memcpy(CMSG_DATA(control), value, size);
	header->msg_controllen += CMSG_SPACE(size);
}

static void describe_message(struct wire_port *port, struct outgoing_message *message,
			     struct msghdr *header)
{
	const struct packet_path *path = &message->path;
	bool is_ipv4 = path->header == NETWORK_HEADER_IPV4;
	int level = is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
	int traffic_class = path->traffic_class;
	int hop_limit = path->hop_limit ? path->hop_limit : DEFAULT_HOP_LIMIT;
	uint16_t segment_size = message->segment_size;

	*header = (struct msghdr){
		.msg_name = &message->to,
		.msg_namelen =
			socket_address(&message->to, &path->destination, path->destination_port),
		.msg_iov = &message->bytes,
		.msg_iovlen = 1,
		.msg_control = &message->control,
	};
	/* The kernel allocates memory for more than a little of this. */
	if (traffic_class)
		add_control(header, level, is_ipv4 ? IP_TOS : IPV6_TCLASS, &traffic_class,
			    sizeof(int));
	if (!port->hop_limit)
		socket_set_hop_limit(port, path->header, hop_limit);
	if (hop_limit != port->hop_limit)
		add_control(header, level, is_ipv4 ? IP_TTL : IPV6_HOPLIMIT, &hop_limit,
			    sizeof(int));
	if (message->segments > 1)
		add_control(header, IPPROTO_UDP, UDP_SEGMENT, &segment_size, sizeof(segment_size));
}

static void report_send_error(struct wire *wire, const struct outgoing_message *message, int error)
{
	const struct address_text peer = gid_as_address(&message->path.destination);
	unsigned int device = wire->sending.device;

	stat_count(device, STAT_XMIT_DISCARDS, message->segments);
	/* A full queue or a packet filter is ordinary loss. */
	if (error == EAGAIN || error == ENOBUFS || error == ENOMEM || error == EPERM)
		return;
	if (error == EMSGSIZE)
		wire_report(wire, FINDING_MTU_ABOVE_PORT, device,
			    "packets of QP %u, of %u bytes with their IP header, do not fit the "
			    "route to %s, and are lost; use a smaller path_mtu",
			    message->source_qp,
			    message->segment_size + network_header_size(message->path.header),
			    peer.text);
	else
		wire_report(wire, FINDING_CANNOT_SEND, device,
			    "the kernel does not send the packets of QP %u to %s: %s%s",
			    message->source_qp, peer.text, strerror(error),
			    message->segments > 1 && (error == EIO || error == EINVAL)
				    ? "; check the route and its MTU, or try --no-udp-offload"
				    : "; check the route");
}

/* Like sendmmsg(), but the kernel has less to copy and to parse for a plain sendto(). */
static long send_messages(int fd, struct mmsghdr *headers, unsigned int count)
{
	const struct msghdr *first = &headers->msg_hdr;

	if (count > 1 || first->msg_controllen)
		return syscall(SYS_sendmmsg, fd, headers, count, 0);
	return syscall(SYS_sendto, fd, first->msg_iov->iov_base, first->msg_iov->iov_len, 0,
		       first->msg_name, first->msg_namelen) < 0
		       ? -1
		       : 1;
}

void batch_discard(struct wire *wire)
{
	struct send_batch *batch = &wire->sending;

	batch->count = batch->used = 0;
	list_remove(&batch->flush.node);
}

void batch_flush(struct wire *wire)
{
	struct send_batch *batch = &wire->sending;
	struct wire_port *port = &wire->ports[batch->device];
	int saved_errno = errno;

	for (unsigned int i = 0; i < batch->count; i++)
		describe_message(port, &batch->messages[i], &batch->headers[i].msg_hdr);
	for (unsigned int done = 0; done < batch->count;) {
		long sent =
			send_messages(port->sender.fd, &batch->headers[done], batch->count - done);

		if (sent > 0)
			done += sent;
		else if (errno != EINTR)
			report_send_error(wire, &batch->messages[done++], errno);
	}
	batch_discard(wire);
	errno = saved_errno;
}

static bool flush_at_unlock(struct tasklet *tasklet)
{
	batch_flush(container_of(tasklet, struct wire, sending.flush));
	return false;
}

static uint32_t most_segments(void)
{
	return fabric->node.without_offloads ? 1 : MOST_SEGMENTS;
}

/* How many more packets of its size a message can take. */
static uint32_t room_in(const struct outgoing_message *message)
{
	if (message->bytes.iov_len != (size_t)message->segments * message->segment_size)
		return 0;
	return MIN(most_segments(), LARGEST_UDP_PAYLOAD / message->segment_size) -
	       message->segments;
}

/* The receiver steers a message as a whole, so it is for one QP. */
static bool can_join(const struct outgoing_message *message, const struct packet_path *path,
		     const struct packet *packet, uint32_t size)
{
	return message->dest_qp == packet->dest_qp && size <= message->segment_size &&
	       room_in(message) &&
	       memcmp(&message->path.destination, &path->destination, sizeof(union ibv_gid)) == 0 &&
	       message->path.traffic_class == path->traffic_class &&
	       message->path.hop_limit == path->hop_limit;
}

static struct outgoing_message *message_for(struct wire *wire, const struct packet_path *path,
					    const struct packet *packet, uint32_t size)
{
	struct send_batch *batch = &wire->sending;
	struct outgoing_message *message;

	if (batch->count && can_join(&batch->messages[batch->count - 1], path, packet, size))
		return &batch->messages[batch->count - 1];
	if (batch->count == SEND_BATCH)
		batch_flush(wire);
	message = &batch->messages[batch->count++];
	message->path = *path;
	message->source_qp = packet->source_qp;
	message->dest_qp = packet->dest_qp;
	message->segment_size = size;
	message->segments = 0;
	message->bytes = (struct iovec){ batch->bytes + batch->used, 0 };
	return message;
}

/* Adds the run's packet of number `first`, and any that go with it. Returns how many. */
static uint32_t add_packets(struct wire *wire, const struct packet_path *path,
			    const struct packet *run, uint32_t first, const uint8_t *payload)
{
	struct packet packet = packet_slice(run, first, 1);
	uint32_t size = packet_encoded_size(&packet), count = 1;
	struct outgoing_message *message = message_for(wire, path, &packet, size);
	struct send_batch *batch = &wire->sending;

	payload += (size_t)first * mtu_bytes(run->mtu);
	/* The kernel numbers the segments of each message from 0. */
	message->path.ip_id = message->segments;
	if (packet_is_plain_middle(&packet) && size == message->segment_size) {
		count = packet_count(run) - first - (packet_traits(run) & IS_LAST ? 1 : 0);
		count = MIN(count, room_in(message));
		packet = packet_slice(run, first, count);
		packet_encode_middles(batch->bytes + batch->used, &message->path, &packet, payload);
	} else {
		packet_encode(batch->bytes + batch->used, &message->path, &packet, payload);
	}
	message->segments += count;
	message->bytes.iov_len += (size_t)count * size;
	batch->used += count * size;
	return count;
}

void batch_begin(struct wire *wire, unsigned int device)
{
	if (wire->sending.device != device)
		batch_flush(wire);
	wire->sending.device = device;
}

void batch_add(struct wire *wire, struct packet_path path, const struct packet *run,
	       const uint8_t *payload)
{
	assert(run->length <= WIRE_MAX_RUN);
	path.source_port = wire->ports[wire->sending.device].source_port;
	path.destination_port = fabric->node.udp_port;
	for (uint32_t done = 0; done < packet_count(run);)
		done += add_packets(wire, &path, run, done, payload);
}

void batch_end(struct wire *wire)
{
	/* The receiver can then work on one run while this process makes the next. */
	if (wire->sending.used >= WIRE_LONG_RUN)
		batch_flush(wire);
	else
		tasklet_queue(&wire->link.engine->at_unlock, &wire->sending.flush);
}

void batch_init(struct wire *wire)
{
	tasklet_init(&wire->sending.flush, flush_at_unlock);
}
