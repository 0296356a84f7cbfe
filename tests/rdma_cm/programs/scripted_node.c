/* The connection manager of a node, against a peer that follows a script. */
#include <arpa/inet.h>
#include <unistd.h>

#include "rdma_cm/scripted_peer.h"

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

int main(void)
{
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

	open_peers();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
