/*
 * The connection manager of the node 127.0.0.2, against a UDP socket at 127.0.0.3 that sends and
 * expects single MADs. It can say what no stock program would.
 *
 * With an argument it plays only the wait of that name, whose findings test_waits.sh looks at.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "nic/engine/packet/codec.h"
#include "nic/engine/roce/gsi.h"
#include "rdma_cm/clock.h"
#include "rdma_cm/ids.h"

#define HERE "127.0.0.2"
#define THERE "127.0.0.3"
#define ELSEWHERE "127.0.0.4"
#define PEER_QP 0x4321
#define PEER_PSN 0xabcdef
#define UNUSED_PORT 7
#define PLENTY 200

static struct rdma_conn_param terms = { .qp_num = 0x1234 };
static int peer, third_node;
static uint32_t last_id;

static union ip_address ip_of(const char *host, uint16_t port)
{
	union ip_address ip;

	memcpy(&ip, address(host, port), sizeof(ip));
	return ip;
}

static struct in6_addr gid_of(const char *host)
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

static void send_from(int fd, const struct cm_message *message)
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

static void send_mad(const struct cm_message *message)
{
	send_from(peer, message);
}

static struct cm_message expect_at(int fd, enum cm_attribute attribute)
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

static struct cm_message expect_mad(enum cm_attribute attribute)
{
	return expect_at(peer, attribute);
}

static struct cm_message request_between(const char *source, const char *destination, uint16_t port)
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

static struct cm_message request_for(struct rdma_cm_id *listener)
{
	return request_between(THERE, HERE, port_of(listener));
}

static struct cm_message response_to(const struct cm_message *message, enum cm_attribute attribute)
{
	return (struct cm_message){ .attribute = attribute,
				    .local_id = message->remote_id ? message->remote_id : ++last_id,
				    .remote_id = message->local_id,
				    .qp_number = message->qp_number };
}

/* MADs are dispatched in order, so once this is answered, all before it have been. */
static void expect_no_response(void)
{
	const struct cm_message probe = request_between(THERE, HERE, UNUSED_PORT);
	struct cm_message rejection;

	send_mad(&probe);
	rejection = expect_mad(CM_REJ);
	assert_int_equal(rejection.remote_id, probe.local_id);
	assert_int_equal(rejection.reason, CM_REJ_INVALID_SERVICE_ID);
}

/* Returns how many were waiting. */
static unsigned int discard_mads(void)
{
	unsigned int count = 0;

	while (recv(peer, NULL, 0, MSG_DONTWAIT) == 0)
		count++;
	return count;
}

/* Any call makes the NIC finish what it is doing, and handle what has arrived. */
static void catch_up(struct rdma_cm_id *id)
{
	assert_fails_with(rdma_notify(id, IBV_EVENT_SQ_DRAINED), EINVAL);
}

static struct rdma_cm_id *next_request(struct rdma_cm_id *listener)
{
	return expect_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0).event.id;
}

static void a_passive_side_answers_duplicates_as_linux_does(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, "0.0.0.0"), *id;
	struct cm_message req = request_for(listener), mra, rep, rtu, dreq;
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR };
	int mask;

	send_mad(&req);
	id = next_request(listener);
	send_mad(&req);
	mra = expect_mad(CM_MRA);
	assert_int_equal(mra.subject, CM_SUBJECT_REQ);
	assert_int_equal(mra.service_timeout, 24);
	assert_false(has_event(listener->channel, 0));

	assert_int_equal(rdma_init_qp_attr(id, &attr, &mask), 0);
	assert_int_equal(attr.path_mtu, IBV_MTU_1024);
	assert_int_equal(attr.dest_qp_num, PEER_QP);
	assert_memory_equal(&attr.ah_attr.grh.dgid, &req.local_gid, sizeof(req.local_gid));
	assert_int_equal(rdma_accept(id, &terms), 0);
	rep = expect_mad(CM_REP);
	assert_int_equal(rep.transaction_id, req.transaction_id);
	assert_int_equal(rep.starting_psn, attr.rq_psn);
	send_mad(&req);
	rtu = response_to(&rep, CM_RTU);
	send_mad(&rtu);
	expect_event(id->channel, RDMA_CM_EVENT_ESTABLISHED, 0);
	expect_no_response();

	dreq = response_to(&rep, CM_DREQ);
	dreq.transaction_id = 77;
	send_mad(&dreq);
	expect_event(id->channel, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_int_equal(rdma_destroy_id(id), 0);
	assert_int_equal(expect_mad(CM_DREP).transaction_id, 77);
	send_mad(&dreq);
	expect_mad(CM_DREP);
	close_id(listener);
}

static void an_active_side_does_too(void **state)
{
	struct rdma_cm_id *id = open_route(RDMA_PS_TCP, THERE, 7000);
	const struct in6_addr here = gid_of(HERE);
	struct cm_message req, rep, mra;

	assert_int_equal(rdma_connect(id, &terms), 0);
	req = expect_mad(CM_REQ);
	assert_memory_equal(&req.local_gid, &here, sizeof(here));
	mra = response_to(&req, CM_MRA);
	mra.service_timeout = 24;
	send_mad(&mra);
	expect_no_response();
	catch_up(id);
	assert_false(skip_to_event(id->channel, 3));
	expect_no_response();

	rep = response_to(&req, CM_REP);
	send_mad(&rep);
	expect_event(id->channel, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
	send_mad(&rep);
	assert_int_equal(expect_mad(CM_MRA).subject, CM_SUBJECT_REP);
	assert_int_equal(rdma_establish(id), 0);
	expect_mad(CM_RTU);
	send_mad(&rep);
	expect_mad(CM_RTU);
	close_id(id);
	assert_int_equal(expect_mad(CM_DREQ).qp_number, rep.qp_number);
}

static void ids_and_psns_do_not_count_up(void **state)
{
	struct cm_message requests[3];

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		struct rdma_cm_id *id = open_route(RDMA_PS_TCP, THERE, 7000);

		assert_int_equal(rdma_connect(id, &terms), 0);
		requests[i] = expect_mad(CM_REQ);
		close_id(id);
		assert_int_equal(expect_mad(CM_REJ).reason, CM_REJ_TIMEOUT);
	}
	assert_int_not_equal(requests[1].local_id - requests[0].local_id,
			     requests[2].local_id - requests[1].local_id);
	assert_int_not_equal(requests[1].starting_psn - requests[0].starting_psn,
			     requests[2].starting_psn - requests[1].starting_psn);
}

static void only_the_peer_can_end_a_connection(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, HERE), *id;
	struct cm_message req = request_for(listener), rep, message;

	send_mad(&req);
	id = next_request(listener);
	assert_int_equal(rdma_accept(id, &terms), 0);
	rep = expect_mad(CM_REP);

	message = response_to(&rep, CM_DREQ);
	send_from(third_node, &message);
	expect_at(third_node, CM_DREP);
	message.qp_number++;
	send_mad(&message);
	message = response_to(&rep, CM_REJ);
	message.local_id++;
	send_mad(&message);

	message = response_to(&rep, CM_RTU);
	send_mad(&message);
	expect_event(id->channel, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_int_equal(rdma_destroy_id(id), 0);
	expect_mad(CM_DREQ);
	close_id(listener);
}

static void a_request_must_name_the_addresses_of_its_packet(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, "0.0.0.0");
	struct cm_message requests[] = {
		request_for(listener),
		request_for(listener),
		request_between(ELSEWHERE, HERE, port_of(listener)),
		request_between(THERE, ELSEWHERE, port_of(listener)),
	};

	requests[0].local_gid = gid_of(ELSEWHERE);
	requests[1].remote_gid = gid_of(ELSEWHERE);
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		send_mad(&requests[i]);
	expect_no_response();
	close_id(listener);
	assert_int_equal(discard_mads(), 0);
	assert_false(is_readable(third_node, 0));
}

static void a_listener_on_loopback_stays_off_the_wire(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, LOOPBACK), *client, *server;
	struct cm_message request = request_for(listener);

	send_mad(&request);
	assert_int_equal(expect_mad(CM_REJ).reason, CM_REJ_INVALID_SERVICE_ID);
	request = request_between(THERE, LOOPBACK, port_of(listener));
	send_mad(&request);
	expect_no_response();

	client = open_route(RDMA_PS_TCP, LOOPBACK, port_of(listener));
	assert_int_equal(rdma_connect(client, &terms), 0);
	server = next_request(listener);
	assert_int_equal(rdma_accept(server, &terms), 0);
	expect_event(client->channel, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
	assert_int_equal(rdma_establish(client), 0);
	close_id(client);
	assert_int_equal(rdma_destroy_id(server), 0);
	close_id(listener);
	assert_int_equal(discard_mads(), 0);
}

/* Returns the ID that the peer had given it. */
static uint32_t destroy_next_request(struct rdma_cm_id *listener)
{
	assert_int_equal(rdma_destroy_id(next_request(listener)), 0);
	return expect_mad(CM_REJ).remote_id;
}

static void half_open_connections_are_bounded(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, HERE);
	struct cm_message request;

	for (unsigned int i = 1; i <= CM_MAX_HALF_OPEN + 10; i++) {
		request = request_for(listener);
		send_mad(&request);
		/* So that none is lost in the socket. */
		if (i % 32 == 0)
			expect_no_response();
	}
	expect_no_response();
	for (unsigned int i = 0; i < CM_MAX_HALF_OPEN; i++)
		assert_int_not_equal(destroy_next_request(listener), request.local_id);
	assert_false(has_event(listener->channel, 0));

	send_mad(&request);
	assert_int_equal(destroy_next_request(listener), request.local_id);
	close_id(listener);
}

static void a_reply_is_given_up_when_the_request_says(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, HERE), *id;
	struct cm_message request = request_for(listener);

	request.local_response_timeout = 8;
	request.max_cm_retries = 2;
	send_mad(&request);
	id = next_request(listener);
	assert_int_equal(rdma_accept(id, &terms), 0);
	expect_event(id->channel, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	assert_int_equal(rdma_destroy_id(id), 0);
	close_id(listener);
	assert_int_equal(discard_mads(), 3);
}

static void a_request_is_given_up_after_sixteen_copies(void **state)
{
	struct rdma_cm_id *id = open_route(RDMA_PS_TCP, THERE, 7000);

	assert_int_equal(rdma_connect(id, &terms), 0);
	assert_true(skip_to_event(id->channel, PLENTY));
	expect_event(id->channel, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	close_id(id);
	assert_int_equal(discard_mads(), 16);
}

static void an_impossible_mtu_is_rejected(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, HERE);
	struct cm_message request = request_for(listener);

	request.path_mtu = IBV_MTU_4096 + 1;
	send_mad(&request);
	assert_int_equal(expect_mad(CM_REJ).reason, CM_REJ_INVALID_MTU);
	assert_false(has_event(listener->channel, 0));
	close_id(listener);
}

static void any_reason_reaches_the_program(void **state)
{
	static const enum cm_reject_reason reasons[] = { CM_REJ_STALE_CONNECTION, CM_REJ_CONSUMER };

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
		struct rdma_cm_id *id = open_route(RDMA_PS_TCP, THERE, 7000);
		struct cm_message req, rej;

		assert_int_equal(rdma_connect(id, &terms), 0);
		req = expect_mad(CM_REQ);
		rej = response_to(&req, CM_REJ);
		rej.reason = reasons[i];
		send_mad(&rej);
		expect_event(id->channel, RDMA_CM_EVENT_REJECTED, reasons[i]);
		close_id(id);
	}
}

static void a_request_can_be_withdrawn_without_the_passive_id(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, HERE), *id;
	const struct cm_message request = request_for(listener);

	send_mad(&request);
	id = next_request(listener);
	send_mad(&(struct cm_message){
		.attribute = CM_REJ, .local_id = request.local_id, .reason = CM_REJ_TIMEOUT });
	expect_no_response();
	assert_fails_with(rdma_accept(id, &terms), EINVAL);
	assert_int_equal(rdma_destroy_id(id), 0);
	close_id(listener);
	expect_no_response();
}

static void ignore_copies(struct rdma_cm_id *id, enum cm_attribute attribute, unsigned int count)
{
	while (count--) {
		assert_false(skip_to_event(id->channel, 1));
		expect_mad(attribute);
		catch_up(id);
	}
}

/* Its request has met that many timeouts. */
static struct rdma_cm_id *connect_in_vain(enum rdma_port_space space, unsigned int timeouts,
					  struct cm_message *request)
{
	struct rdma_cm_id *id = open_route(space, THERE, 7000);

	assert_int_equal(rdma_connect(id, &terms), 0);
	*request = expect_mad(space == RDMA_PS_UDP ? CM_SIDR_REQ : CM_REQ);
	ignore_copies(id, request->attribute, timeouts);
	return id;
}

static void answer(struct rdma_cm_id *id, const struct cm_message *message,
		   enum cm_attribute attribute)
{
	struct cm_message response = response_to(message, attribute);

	response.reason = attribute == CM_REJ ? CM_REJ_CONSUMER : 0;
	response.service_timeout = 20;
	send_mad(&response);
	expect_no_response();
	catch_up(id);
}

static void destroyed_early(void **state)
{
	struct cm_message req;

	close_id(connect_in_vain(RDMA_PS_TCP, 1, &req));
}

static void destroyed(void **state)
{
	struct cm_message req;

	close_id(connect_in_vain(RDMA_PS_TCP, 2, &req));
}

static void killed(void **state)
{
	struct cm_message req;

	connect_in_vain(RDMA_PS_UDP, 2, &req);
	raise(SIGKILL);
}

static void accepted(void **state)
{
	struct cm_message req;

	answer(connect_in_vain(RDMA_PS_TCP, 3, &req), &req, CM_REP);
}

static void rejected(void **state)
{
	struct cm_message req;

	answer(connect_in_vain(RDMA_PS_TCP, 2, &req), &req, CM_REJ);
}

static void resolved(void **state)
{
	struct cm_message req;

	answer(connect_in_vain(RDMA_PS_UDP, 2, &req), &req, CM_SIDR_REP);
}

/* The timeout that ends an MRA's wait is no unanswered copy. */
static void acknowledged(void **state)
{
	struct cm_message req;
	struct rdma_cm_id *id = connect_in_vain(RDMA_PS_TCP, 2, &req);

	answer(id, &req, CM_MRA);
	ignore_copies(id, CM_REQ, 2);
	close_id(id);
}

static void established(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, HERE), *id;
	struct cm_message req = request_for(listener), rep;

	send_mad(&req);
	id = next_request(listener);
	assert_int_equal(rdma_accept(id, &terms), 0);
	rep = expect_mad(CM_REP);
	ignore_copies(id, CM_REP, 2);
	answer(id, &rep, CM_RTU);
}

static void one_of_three_accepted(void **state)
{
	struct rdma_cm_id *ids[3];
	struct cm_message req;

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		ids[i] = connect_in_vain(RDMA_PS_TCP, 0, &req);
	for (unsigned int timeout = 0; timeout < 2; timeout++) {
		ignore_copies(ids[0], CM_REQ, 1);
		expect_mad(CM_REQ);
		expect_mad(CM_REQ);
	}
	answer(ids[2], &req, CM_REP);
	close_id(ids[0]);
	close_id(ids[1]);
}

static void dropped_by_fault(void **state)
{
	struct rdma_cm_id *id = open_route(RDMA_PS_TCP, THERE, 7000);

	assert_int_equal(rdma_connect(id, &terms), 0);
	assert_false(skip_to_event(id->channel, 5));
	close_id(id);
}

static void cut_off_by_fault(void **state)
{
	struct cm_message req;
	struct rdma_cm_id *id = connect_in_vain(RDMA_PS_TCP, 0, &req);

	assert_int_equal(system("rtally fault link-down -d mlx5_0"), 0);
	assert_false(skip_to_event(id->channel, 5));
	close_id(id);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest waits[] = {
		cmocka_unit_test(destroyed_early),
		cmocka_unit_test(destroyed),
		cmocka_unit_test(killed),
		cmocka_unit_test(accepted),
		cmocka_unit_test(rejected),
		cmocka_unit_test(resolved),
		cmocka_unit_test(acknowledged),
		cmocka_unit_test(established),
		cmocka_unit_test(one_of_three_accepted),
		cmocka_unit_test(dropped_by_fault),
		cmocka_unit_test(cut_off_by_fault),
		cmocka_unit_test(a_request_is_given_up_after_sixteen_copies),
	};
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_passive_side_answers_duplicates_as_linux_does),
		cmocka_unit_test(an_active_side_does_too),
		cmocka_unit_test(ids_and_psns_do_not_count_up),
		cmocka_unit_test(only_the_peer_can_end_a_connection),
		cmocka_unit_test(a_request_must_name_the_addresses_of_its_packet),
		cmocka_unit_test(a_listener_on_loopback_stays_off_the_wire),
		cmocka_unit_test(half_open_connections_are_bounded),
		cmocka_unit_test(a_reply_is_given_up_when_the_request_says),
		cmocka_unit_test(a_request_is_given_up_after_sixteen_copies),
		cmocka_unit_test(an_impossible_mtu_is_rejected),
		cmocka_unit_test(any_reason_reaches_the_program),
		cmocka_unit_test(a_request_can_be_withdrawn_without_the_passive_id),
	};

	peer = open_socket(THERE);
	third_node = open_socket(ELSEWHERE);
	if (argc == 1)
		return cmocka_run_group_tests(tests, NULL, NULL);
	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(waits, NULL, NULL);
}
