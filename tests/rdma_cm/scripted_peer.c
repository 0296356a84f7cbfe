#include "rdma_cm/scripted_peer.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include "nic/engine/packet/codec.h"

struct rdma_conn_param terms = { .qp_num = 0x1234 };
int peer, third_node;
uint32_t last_id;

static union ip_address ip_of(const char *host, uint16_t port)
{
	union ip_address ip;

	memcpy(&ip, address(host, port), sizeof(ip));
	return ip;
}

struct in6_addr gid_of(const char *host)
{
	const union ip_address ip = ip_of(host, 0);

	return ip_host(&ip);
}

/* With these settings the IP ID, which the ICRC covers, is 0. */
static int open_socket(const char *host)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	assert_int_equal(
		setsockopt(fd, IPPROTO_IP, IP_MTU_DISCOVER, &(int){ IP_PMTUDISC_DO }, sizeof(int)),
		0);
	assert_int_equal(bind(fd, address(host, ROCE_V2_PORT), sizeof(struct sockaddr_in)), 0);
	return fd;
}

void open_peers(void)
{
	peer = open_socket(THERE);
	third_node = open_socket(ELSEWHERE);
}

void send_from(int fd, const struct cm_message *message)
{
	const struct in6_addr from = gid_of(fd == peer ? THERE : ELSEWHERE), to = gid_of(HERE);
	const struct packet packet = { .opcode = TRANSPORT_UD | OP_SEND_ONLY,
				       .dest_qp = GSI_QP_NUMBER,
				       .source_qp = GSI_QP_NUMBER,
				       .network_header = NETWORK_HEADER_IPV4,
				       .mtu = IBV_MTU_256,
				       .length = MAD_SIZE,
				       .deth.qkey = GSI_QKEY };
	struct packet_path path = { .header = NETWORK_HEADER_IPV4,
				    .source_port = ROCE_V2_PORT,
				    .destination_port = ROCE_V2_PORT };
	uint8_t mad[MAD_SIZE], bytes[2 * MAD_SIZE];
	uint32_t size;

	memcpy(&path.source, &from, sizeof(from));
	memcpy(&path.destination, &to, sizeof(to));
	cm_mad_encode(message, mad);
	size = packet_encode(bytes, &path, &packet, mad);
	assert_int_equal(
		sendto(fd, bytes, size, 0, address(HERE, ROCE_V2_PORT), sizeof(struct sockaddr_in)),
		size);
}

void send_mad(const struct cm_message *message)
{
	send_from(peer, message);
}

struct cm_message expect_at(int fd, enum cm_attribute attribute)
{
	uint8_t bytes[2 * MAD_SIZE];
	struct cm_message message;

	assert_true(is_readable(fd, PATIENCE_MS));
	assert_int_equal(recv(fd, bytes, sizeof(bytes), 0),
			 BTH_SIZE + DETH_SIZE + MAD_SIZE + ICRC_SIZE);
	assert_true(cm_mad_decode(bytes + BTH_SIZE + DETH_SIZE, &message));
	assert_string_equal(cm_attribute_name(message.attribute), cm_attribute_name(attribute));
	return message;
}

struct cm_message expect_mad(enum cm_attribute attribute)
{
	return expect_at(peer, attribute);
}

struct cm_message request_between(const char *source, const char *destination, uint16_t port)
{
	uint32_t id = ++last_id;
	struct cm_message request = { .attribute = CM_REQ,
				      .local_id = id,
				      .transaction_id = id + 1000,
				      .qp_number = PEER_QP,
				      .starting_psn = PEER_PSN,
				      .path_mtu = IBV_MTU_1024,
				      .local_gid = gid_of(THERE),
				      .remote_gid = gid_of(HERE),
				      .local_response_timeout = 20,
				      .max_cm_retries = 15 };

	cm_ip_header_encode(&(struct cm_ip_header){ ip_of(source, 40000), ip_of(destination, port),
						    RDMA_PS_TCP },
			    &request);
	return request;
}

struct cm_message request_for(struct rdma_cm_id *listener)
{
	return request_between(THERE, HERE, port_of(listener));
}

struct cm_message response_to(const struct cm_message *message, enum cm_attribute attribute)
{
	return (struct cm_message){ .attribute = attribute,
				    .local_id = message->remote_id ? message->remote_id : ++last_id,
				    .remote_id = message->local_id,
				    .qp_number = message->qp_number };
}

void expect_no_response(void)
{
	const struct cm_message probe = request_between(THERE, HERE, UNUSED_PORT);
	struct cm_message rejection;

	send_mad(&probe);
	rejection = expect_mad(CM_REJ);
	assert_int_equal(rejection.remote_id, probe.local_id);
	assert_int_equal(rejection.reason, CM_REJ_INVALID_SERVICE_ID);
}

unsigned int discard_mads(void)
{
	unsigned int count = 0;

	while (recv(peer, NULL, 0, MSG_DONTWAIT) == 0)
		count++;
	return count;
}

void catch_up(struct rdma_cm_id *id)
{
	assert_fails_with(rdma_notify(id, IBV_EVENT_SQ_DRAINED), EINVAL);
}

struct rdma_cm_id *next_request(struct rdma_cm_id *listener)
{
	return expect_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0).event.id;
}

void a_request_is_given_up_after_sixteen_copies(void **state)
{
	struct rdma_cm_id *id = open_route(RDMA_PS_TCP, THERE, 7000);

	assert_int_equal(rdma_connect(id, &terms), 0);
	assert_true(skip_to_event(id->channel, PLENTY));
	expect_event(id->channel, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	close_id(id);
	assert_int_equal(discard_mads(), 16);
}
