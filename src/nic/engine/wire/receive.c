/* Reads a device's socket, turns strangers away, and cuts up what UDP_GRO has merged. */
#include <linux/sock_diag.h>
#include <netinet/udp.h>

#include "nic/engine/wire/udp.h"
#include "nic/fabric/finding.h"
#include "nic/util/sys.h"

/* Linux may charge a socket several times a datagram's size. */
#define OVERFLOW_CHECKS_PER_BUFFER 8

static void prepare(struct receive_buffers *buffers, unsigned int index)
{
	struct incoming_message *message = &buffers->messages[index];

	message->room = (struct iovec){ message->bytes, sizeof(message->bytes) };
	buffers->headers[index].msg_hdr = (struct msghdr){
		.msg_name = &message->from,
		.msg_namelen = sizeof(message->from),
		.msg_iov = &message->room,
		.msg_iovlen = 1,
		.msg_control = &message->control,
		.msg_controllen = sizeof(message->control),
	};
}

void receive_init(struct wire *wire)
{
	for (unsigned int i = 0; i < RECEIVE_BATCH; i++)
		prepare(&wire->receiving, i);
}

static bool control_is(const struct cmsghdr *control, int level, int type)
{
	return control->cmsg_level == level && control->cmsg_type == type;
}

/* Fills in what the IP header had, and gives the size of the datagrams if there are several. */
static uint32_t read_control(struct msghdr *header, struct wire_arrival *arrival)
{
	uint32_t segment_size = UINT32_MAX;

	for (struct cmsghdr *control = CMSG_FIRSTHDR(header); control;
	     control = CMSG_NXTHDR(header, control)) {
		uint32_t value = *CMSG_DATA(control);

		if (control->cmsg_len == CMSG_LEN(sizeof(value)))
			memcpy(&value, CMSG_DATA(control), sizeof(value));
		if (control_is(control, IPPROTO_IP, IP_TOS) ||
		    control_is(control, IPPROTO_IPV6, IPV6_TCLASS)) {
			arrival->path.traffic_class = value;
		} else if (control_is(control, IPPROTO_IP, IP_TTL) ||
			   control_is(control, IPPROTO_IPV6, IPV6_HOPLIMIT)) {
			arrival->path.hop_limit = value;
		} else if (control_is(control, IPPROTO_UDP, UDP_GRO) && value) {
			segment_size = value;
		}
	}
	return segment_size;
}

static void turn_away(struct wire *wire, const struct wire_arrival *arrival)
{
	stat_count(arrival->device, STAT_RCV_CONSTRAINT_ERRORS, 1);
	wire_report(wire, FINDING_UNLISTED_PEER, arrival->device,
		    "a packet from %s is dropped, because that is not among --peers; add it if it "
		    "is a node's address, but a path through NAT cannot work",
		    gid_as_address(&arrival->path.source).text);
}

static void take_message(struct wire *wire, unsigned int device, struct mmsghdr *header,
			 const struct incoming_message *message)
{
	const struct in6_addr source = ip_host(&message->from);
	struct wire_arrival arrival = {
		.device = device,
		.path.header = ip_family(&message->from) == AF_INET ? NETWORK_HEADER_IPV4
								    : NETWORK_HEADER_IPV6,
		.path.source_port = ip_port(&message->from),
		.path.destination_port = fabric->node.udp_port,
	};
	uint32_t segment_size = read_control(&header->msg_hdr, &arrival);
	uint32_t size = header->msg_len, offset = 0;
	bool is_own = IN6_ARE_ADDR_EQUAL(&source, &fabric->node.addresses[device]);
	bool is_peer = node_has_peer(&source);

	memcpy(&arrival.path.source, &source, sizeof(source));
	memcpy(&arrival.path.destination, &fabric->node.addresses[device], sizeof(source));
	do {
		uint32_t count = 1;

		arrival.bytes = message->bytes + offset;
		arrival.size = MIN(size - offset, segment_size);
		if (likely(is_peer))
			count = deliver_datagrams(wire, &arrival, size - offset);
		else if (!is_own || !steering_take_probe(wire, device, arrival.bytes, arrival.size))
			turn_away(wire, &arrival);
		arrival.path.ip_id += count;
		offset += count * arrival.size;
	} while (offset < size);
}

/* SO_RXQ_OVFL would not do: it tells of drops only with a datagram that arrives after them. */
void receive_count_overflows(struct wire *wire, unsigned int device)
{
	struct wire_port *port = &wire->ports[device];
	uint32_t info[SK_MEMINFO_VARS] = { 0 };

	port->charge_read = 0;
	if (syscall(SYS_getsockopt, port->listener.fd, SOL_SOCKET, SO_MEMINFO, info,
		    &(socklen_t){ sizeof(info) }))
		return;
	stat_count(device, STAT_UDP_OVERFLOWS, info[SK_MEMINFO_DROPS] - port->overflows);
	port->overflows = info[SK_MEMINFO_DROPS];
}

bool receive_from_socket(struct wire *wire, unsigned int device)
{
	struct receive_buffers *buffers = &wire->receiving;
	struct wire_port *port = &wire->ports[device];
	long count = syscall(SYS_recvmmsg, port->listener.fd, buffers->headers,
			     port->reads_one ? 1 : RECEIVE_BATCH, MSG_DONTWAIT, NULL);

	/*
	 * After a pause a message is usually alone, and looking for a second would delay it. Long
	 * ones come one by one too, so that they reuse a buffer that is in the cache.
	 */
	port->reads_one = count <= 0 || buffers->headers[count - 1].msg_len >= WIRE_LONG_RUN;
	for (long i = 0; i < count; i++) {
		take_message(wire, device, &buffers->headers[i], &buffers->messages[i]);
		prepare(buffers, i);
		port->charge_read += buffers->headers[i].msg_len + SMALLEST_CHARGE;
		/* The sender may be waiting for this very ACK. */
		if (buffers->headers[i].msg_len >= WIRE_LONG_RUN)
			batch_flush(wire);
	}
	/* A socket drops only when it is full, so at least this much is read after a drop. */
	if (unlikely(port->charge_read >= port->receive_buffer / OVERFLOW_CHECKS_PER_BUFFER))
		receive_count_overflows(wire, device);
	return count > 0;
}
