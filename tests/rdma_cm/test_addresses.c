/* Which addresses lead to which device, and who may have a port. */
#include <arpa/inet.h>
#include <poll.h>

#include "rdma_cm/ids.h"

static const char *device_of(struct rdma_cm_id *id)
{
	assert_non_null(id->verbs);
	return ibv_get_device_name(id->verbs->device);
}

static void set_flag(struct rdma_cm_id *id, int name)
{
	assert_int_equal(rdma_set_option(id, RDMA_OPTION_ID, name, &(int){ 1 }, sizeof(int)), 0);
}

static void local_addresses_resolve_to_a_device(void **state)
{
	static const char *const cases[][2] = {
		{ LOOPBACK, "mlx5_0" },
		{ "127.9.9.9", "mlx5_0" },
		{ "::1", "mlx5_0" },
		{ "0.0.0.0", "mlx5_0" },
		{ FIRST_DEVICE, "mlx5_0" },
		{ SECOND_DEVICE, "mlx5_1" },
		{ "::ffff:" SECOND_DEVICE, "mlx5_1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rdma_cm_id *id = open_route(RDMA_PS_TCP, cases[i][0], 7000);
		struct ibv_sa_path_rec *path = id->route.path_rec;
		union ibv_gid gid;

		assert_string_equal(device_of(id), cases[i][1]);
		assert_int_not_equal(port_of(id), 0);
		assert_int_equal(id->route.num_paths, 1);
		assert_int_equal(path->mtu, IBV_MTU_4096);
		assert_int_equal(ibv_query_gid(id->verbs, 1, i == 2 ? 1 : 3, &gid), 0);
		assert_memory_equal(&path->sgid, &gid, sizeof(gid));
		close_id(id);
	}
}

/* These addresses are set aside for documentation, and nothing is sent to them. */
static void other_addresses_fail_at_once(void **state)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_fails_with(rdma_bind_addr(id, address("192.0.2.1", 0)), EADDRNOTAVAIL);
	assert_int_equal(rdma_resolve_addr(id, NULL, address("192.0.2.1", 1), PATIENCE_MS), 0);
	assert_true(has_event(id->channel, 0));
	expect_event(id->channel, RDMA_CM_EVENT_ADDR_ERROR, -ENETUNREACH);
	assert_null(id->verbs);

	assert_fails_with(rdma_resolve_addr(id, NULL, address("::1", 1), PATIENCE_MS), EINVAL);
	assert_int_equal(rdma_resolve_addr(id, NULL, address(LOOPBACK, 1), PATIENCE_MS), 0);
	expect_event(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	close_id(id);
}

static void a_port_has_one_holder(void **state)
{
	struct rdma_cm_id *holder = open_listener(RDMA_PS_TCP, FIRST_DEVICE);
	struct rdma_cm_id *rival = open_id(RDMA_PS_TCP), *datagram = open_id(RDMA_PS_UDP);
	uint16_t port = port_of(holder);

	assert_fails_with(rdma_bind_addr(rival, address(FIRST_DEVICE, port)), EADDRINUSE);
	assert_fails_with(rdma_bind_addr(rival, address("0.0.0.0", port)), EADDRNOTAVAIL);
	assert_int_equal(rdma_bind_addr(datagram, address(FIRST_DEVICE, port)), 0);
	close_id(holder);
	assert_int_equal(rdma_bind_addr(rival, address("0.0.0.0", port)), 0);
	assert_null(rival->verbs);
	assert_fails_with(rdma_bind_addr(rival, address("0.0.0.0", 0)), EINVAL);
	close_id(rival);
	close_id(datagram);
}

static void a_shared_port_cannot_be_listened_on(void **state)
{
	struct rdma_cm_id *first = open_id(RDMA_PS_TCP), *second = open_id(RDMA_PS_TCP);

	set_flag(first, RDMA_OPTION_ID_REUSEADDR);
	set_flag(second, RDMA_OPTION_ID_REUSEADDR);
	assert_int_equal(rdma_bind_addr(first, address(LOOPBACK, 0)), 0);
	assert_int_equal(rdma_bind_addr(second, address(LOOPBACK, port_of(first))), 0);
	assert_fails_with(rdma_listen(first, 1), EADDRINUSE);
	close_id(second);
	assert_int_equal(rdma_listen(first, 1), 0);
	close_id(first);
}

static bool is_served(struct rdma_cm_id *listener, const char *host)
{
	struct rdma_cm_id *client = open_route(RDMA_PS_TCP, host, port_of(listener));
	struct rdma_conn_param terms = terms_with(NULL, 0);
	struct pollfd channels[] = { { listener->channel->fd, POLLIN, 0 },
				     { client->channel->fd, POLLIN, 0 } };
	bool served;

	assert_int_equal(rdma_connect(client, &terms), 0);
	assert_int_equal(poll(channels, 2, PATIENCE_MS), 1);
	served = channels[0].revents;
	if (served)
		rdma_destroy_id(
			expect_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0).event.id);
	close_id(client);
	return served;
}

static void a_listener_serves_only_its_addresses(void **state)
{
	struct rdma_cm_id *specific = open_listener(RDMA_PS_TCP, SECOND_DEVICE);
	struct rdma_cm_id *both = open_listener(RDMA_PS_TCP, "::"), *only = open_id(RDMA_PS_TCP);

	set_flag(only, RDMA_OPTION_ID_AFONLY);
	assert_int_equal(rdma_bind_addr(only, address("::", 0)), 0);
	assert_int_equal(rdma_listen(only, 1), 0);

	assert_true(is_served(specific, SECOND_DEVICE));
	assert_false(is_served(specific, FIRST_DEVICE));
	assert_true(is_served(both, "::1"));
	assert_true(is_served(both, SECOND_DEVICE));
	assert_true(is_served(only, "::1"));
	assert_false(is_served(only, LOOPBACK));
	close_id(specific);
	close_id(both);
	close_id(only);
}

static void bad_options_are_refused(void **state)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_UDP);
	uint8_t byte = 14;

	assert_fails_with(rdma_set_option(id, RDMA_OPTION_ID, 99, &byte, 1), ENOSYS);
	assert_fails_with(rdma_set_option(id, 99, 0, &byte, 1), ENOSYS);
	assert_fails_with(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &byte, 1),
			  EINVAL);
	assert_fails_with(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, NULL, 1), EFAULT);
	assert_fails_with(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &byte, 1),
			  EINVAL);
	close_id(id);
}

static void a_join_describes_its_group(void **state)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_UDP);
	struct rdma_ud_param group;
	struct in6_addr gid;

	assert_int_equal(rdma_bind_addr(id, address(SECOND_DEVICE, 0)), 0);
	assert_fails_with(rdma_join_multicast(id, address(LOOPBACK, 0), NULL), EINVAL);
	assert_int_equal(rdma_join_multicast(id, address("239.1.2.3", 0), &gid), 0);
	group = expect_event(id->channel, RDMA_CM_EVENT_MULTICAST_JOIN, 0).event.param.ud;
	inet_pton(AF_INET6, "::ffff:239.1.2.3", &gid);
	assert_memory_equal(&group.ah_attr.grh.dgid, &gid, sizeof(gid));
	assert_ptr_equal(group.private_data, &gid);
	assert_int_equal(group.qp_num, 0xffffff);
	assert_int_equal(group.qkey, RDMA_UDP_QKEY);

	/* Leaving takes back an event that has not been read. */
	assert_int_equal(rdma_join_multicast(id, address("239.1.2.4", 0), NULL), 0);
	assert_int_equal(rdma_leave_multicast(id, address("239.1.2.4", 0)), 0);
	assert_false(has_event(id->channel, 0));
	close_id(id);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(local_addresses_resolve_to_a_device),
		cmocka_unit_test(other_addresses_fail_at_once),
		cmocka_unit_test(a_port_has_one_holder),
		cmocka_unit_test(a_shared_port_cannot_be_listened_on),
		cmocka_unit_test(a_listener_serves_only_its_addresses),
		cmocka_unit_test(bad_options_are_refused),
		cmocka_unit_test(a_join_describes_its_group),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
