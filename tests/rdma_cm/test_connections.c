/* The events, terms and private data of a connection, from its request to its end. */
#include "rdma_cm/ids.h"

enum {
	NO_SERVICE = 8,
	BY_CONSUMER = 28,
	VENDOR_OPTION = 35
};

static uint8_t pattern[255];

static struct ibv_qp_attr attributes_for(struct rdma_cm_id *id, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	assert_int_equal(rdma_init_qp_attr(id, &attr, &mask), 0);
	return attr;
}

static void expect_data(const struct seen *seen, uint8_t size)
{
	assert_int_equal(seen->event.param.conn.private_data_len, size);
	assert_memory_equal(seen->data, pattern, size);
}

static void set_byte(struct rdma_cm_id *id, int name, uint8_t value)
{
	assert_int_equal(rdma_set_option(id, RDMA_OPTION_ID, name, &value, 1), 0);
}

static void each_side_learns_the_terms_of_the_other(void **state)
{
	struct connection made = { .listener = open_listener(RDMA_PS_TCP, SECOND_DEVICE) };
	struct rdma_conn_param asked = { pattern,
					 56,
					 .responder_resources = 2,
					 .initiator_depth = 3,
					 .retry_count = 5,
					 .rnr_retry_count = 6,
					 .qp_num = 11 };
	struct rdma_conn_param given = { pattern, 196, .responder_resources = 1,
					 .rnr_retry_count = 4, .qp_num = 22 };
	struct ibv_qp_attr client_rtr, client_rts, server_rtr, server_rts;
	struct ibv_ece ece = { .vendor_id = 0x15b3, .options = 7 };
	struct seen seen;

	made.client = open_route(RDMA_PS_TCP, SECOND_DEVICE, port_of(made.listener));
	set_byte(made.client, RDMA_OPTION_ID_TOS, 0x68);
	set_byte(made.client, RDMA_OPTION_ID_ACK_TIMEOUT, 12);
	assert_int_equal(rdma_set_local_ece(made.client, &ece), 0);
	assert_int_equal(rdma_connect(made.client, &asked), 0);

	seen = expect_event(made.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	made.server = seen.event.id;
	expect_data(&seen, 56);
	assert_ptr_equal(seen.event.listen_id, made.listener);
	assert_int_equal(seen.event.param.conn.responder_resources, 3);
	assert_int_equal(seen.event.param.conn.initiator_depth, 2);
	assert_int_equal(rdma_get_dst_port(made.server), rdma_get_src_port(made.client));
	assert_int_equal(rdma_get_remote_ece(made.server, &ece), 0);
	assert_int_equal(ece.options, 7);
	server_rtr = attributes_for(made.server, IBV_QPS_RTR);
	server_rts = attributes_for(made.server, IBV_QPS_RTS);
	ece.options = 3;
	assert_int_equal(rdma_set_local_ece(made.server, &ece), 0);
	assert_int_equal(rdma_accept(made.server, &given), 0);

	seen = expect_event(made.client->channel, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
	expect_data(&seen, 196);
	assert_int_equal(rdma_get_remote_ece(made.client, &ece), 0);
	assert_int_equal(ece.options, 3);
	client_rtr = attributes_for(made.client, IBV_QPS_RTR);
	client_rts = attributes_for(made.client, IBV_QPS_RTS);

	assert_int_equal(server_rtr.dest_qp_num, 11);
	assert_int_equal(client_rtr.dest_qp_num, 22);
	assert_int_equal(client_rts.sq_psn, server_rtr.rq_psn);
	assert_int_equal(server_rts.sq_psn, client_rtr.rq_psn);
	assert_int_equal(client_rts.max_rd_atomic, 1);
	assert_int_equal(client_rts.rnr_retry, 4);
	assert_int_equal(server_rts.rnr_retry, 6);
	assert_int_equal(server_rts.retry_cnt, 5);
	assert_int_equal(client_rts.timeout, 12);
	assert_int_equal(server_rtr.ah_attr.grh.traffic_class, 0x68);
	assert_int_equal(attributes_for(made.client, IBV_QPS_INIT).qp_access_flags,
			 IBV_ACCESS_REMOTE_WRITE);
	close_connection(&made);
}

static void too_much_private_data_is_refused(void **state)
{
	struct connection made = request_connection(RDMA_PS_TCP);
	struct rdma_cm_id *other = open_route(RDMA_PS_TCP, LOOPBACK, port_of(made.listener));
	struct rdma_conn_param terms = terms_with(pattern, 57);

	assert_fails_with(rdma_connect(other, &terms), EINVAL);
	assert_fails_with(rdma_reject(made.server, pattern, 149), EINVAL);
	terms.private_data_len = 197;
	assert_fails_with(rdma_accept(made.server, &terms), EINVAL);
	expect_event(made.client->channel, RDMA_CM_EVENT_REJECTED, BY_CONSUMER);
	close_id(other);
	close_connection(&made);
}

static void a_rejection_carries_its_reason_and_data(void **state)
{
	struct connection made = request_connection(RDMA_PS_TCP);
	struct rdma_conn_param terms = terms_with(NULL, 0);
	struct seen seen;

	assert_int_equal(rdma_reject_ece(made.server, pattern, 148), 0);
	seen = expect_event(made.client->channel, RDMA_CM_EVENT_REJECTED, VENDOR_OPTION);
	expect_data(&seen, 148);
	assert_fails_with(rdma_accept(made.server, &terms), EINVAL);
	assert_fails_with(rdma_connect(made.client, &terms), EINVAL);
	close_connection(&made);
}

static void a_port_without_a_listener_refuses(void **state)
{
	struct rdma_cm_id *stream = open_route(RDMA_PS_TCP, LOOPBACK, 7001);
	struct rdma_cm_id *datagram = open_route(RDMA_PS_UDP, LOOPBACK, 7001);
	struct rdma_conn_param terms = terms_with(NULL, 0);

	assert_fails_with(rdma_disconnect(stream), EINVAL);
	assert_int_equal(rdma_connect(stream, &terms), 0);
	expect_event(stream->channel, RDMA_CM_EVENT_REJECTED, NO_SERVICE);
	assert_int_equal(rdma_connect(datagram, &terms), 0);
	expect_event(datagram->channel, RDMA_CM_EVENT_UNREACHABLE, 1);
	close_id(stream);
	close_id(datagram);
}

static bool reaches_a_late_listener(void)
{
	struct rdma_cm_id *listener = open_id(RDMA_PS_TCP), *client;
	struct rdma_conn_param terms = terms_with(pattern, 56);
	bool reached;

	assert_int_equal(rdma_bind_addr(listener, address(LOOPBACK, 0)), 0);
	client = open_route(RDMA_PS_TCP, LOOPBACK, port_of(listener));
	assert_int_equal(rdma_connect(client, &terms), 0);
	assert_int_equal(rdma_listen(listener, 1), 0);
	reached = has_event(listener->channel, PATIENCE_MS / 10);
	if (reached) {
		struct seen seen =
			expect_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

		expect_data(&seen, 56);
		rdma_destroy_id(seen.event.id);
	}
	close_id(client);
	close_id(listener);
	return reached;
}

static void a_listener_that_comes_a_moment_late_gets_the_request(void **state)
{
	/* A loaded machine may stretch the moment. */
	for (int tries = 1; !reaches_a_late_listener(); tries++)
		assert_true(tries < 5);
}

static void a_listener_takes_its_unread_requests_with_it(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, LOOPBACK);
	struct rdma_event_channel *channel = listener->channel;
	struct rdma_cm_id *client = open_route(RDMA_PS_TCP, LOOPBACK, port_of(listener));
	struct rdma_conn_param terms = terms_with(NULL, 0);

	assert_int_equal(rdma_connect(client, &terms), 0);
	assert_int_equal(rdma_destroy_id(listener), 0);
	assert_false(has_event(channel, 0));
	expect_event(client->channel, RDMA_CM_EVENT_REJECTED, BY_CONSUMER);
	close_id(client);
	rdma_destroy_event_channel(channel);
}

static void requests_beyond_the_backlog_arrive_in_order(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, LOOPBACK), *clients[20];

	for (uint8_t i = 0; i < 20; i++) {
		struct rdma_conn_param terms = terms_with(&i, 1);

		clients[i] = open_route(RDMA_PS_TCP, LOOPBACK, port_of(listener));
		assert_int_equal(rdma_connect(clients[i], &terms), 0);
	}
	for (uint8_t i = 0; i < 20; i++) {
		struct seen seen =
			expect_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

		assert_int_equal(seen.data[0], i);
		rdma_destroy_id(seen.event.id);
		close_id(clients[i]);
	}
	close_id(listener);
}

static void both_sides_disconnect_and_leave_timewait(void **state)
{
	struct connection made = establish_connection();

	assert_int_equal(rdma_disconnect(made.client), 0);
	expect_event(made.server->channel, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_false(has_event(made.client->channel, 0));
	assert_int_equal(rdma_disconnect(made.server), 0);
	expect_event(made.client->channel, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_int_equal(rdma_disconnect(made.client), 0);
	expect_event(made.client->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	expect_event(made.server->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	close_connection(&made);
}

static void traffic_can_establish_a_connection(void **state)
{
	struct connection made = request_connection(RDMA_PS_TCP);
	struct rdma_conn_param terms = terms_with(NULL, 0);

	assert_fails_with(rdma_notify(made.server, IBV_EVENT_COMM_EST), EINVAL);
	assert_int_equal(rdma_accept(made.server, &terms), 0);
	assert_int_equal(rdma_notify(made.server, IBV_EVENT_COMM_EST), 0);
	expect_event(made.server->channel, RDMA_CM_EVENT_ESTABLISHED, 0);
	expect_event(made.client->channel, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
	assert_int_equal(rdma_establish(made.client), 0);
	assert_fails_with(rdma_notify(made.server, IBV_EVENT_COMM_EST), EISCONN);
	assert_false(has_event(made.server->channel, 0));
	close_connection(&made);
}

static void a_datagram_id_learns_where_to_send(void **state)
{
	struct connection made = request_connection(RDMA_PS_UDP);
	struct rdma_conn_param terms = terms_with(pattern, 136);
	struct seen seen;

	assert_int_equal(rdma_accept(made.server, &terms), 0);
	seen = expect_event(made.client->channel, RDMA_CM_EVENT_ESTABLISHED, 0);
	expect_data(&seen, 136);
	assert_int_equal(seen.event.param.ud.qp_num, terms.qp_num);
	assert_int_equal(seen.event.param.ud.qkey, RDMA_UDP_QKEY);
	assert_true(seen.event.param.ud.ah_attr.is_global);
	close_connection(&made);

	made = request_connection(RDMA_PS_UDP);
	assert_int_equal(rdma_reject(made.server, NULL, 0), 0);
	expect_event(made.client->channel, RDMA_CM_EVENT_UNREACHABLE, 2);
	close_connection(&made);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_side_learns_the_terms_of_the_other),
		cmocka_unit_test(too_much_private_data_is_refused),
		cmocka_unit_test(a_rejection_carries_its_reason_and_data),
		cmocka_unit_test(a_port_without_a_listener_refuses),
		cmocka_unit_test(a_listener_that_comes_a_moment_late_gets_the_request),
		cmocka_unit_test(a_listener_takes_its_unread_requests_with_it),
		cmocka_unit_test(requests_beyond_the_backlog_arrive_in_order),
		cmocka_unit_test(both_sides_disconnect_and_leave_timewait),
		cmocka_unit_test(traffic_can_establish_a_connection),
		cmocka_unit_test(a_datagram_id_learns_where_to_send),
	};

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = i + 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
