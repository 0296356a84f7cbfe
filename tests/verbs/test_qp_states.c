/* Creating QPs, their state machine, and the addresses that they and address handles take. */
#include <arpa/inet.h>

#include "support/endpoint.h"

static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_RAW_PACKET };
#define TYPE_COUNT (ARRAY_SIZE(types))

static struct endpoint host;

static int modify(struct ibv_qp_attr attr, enum ibv_qp_state state, int mask)
{
	attr.qp_state = state;
	return ibv_modify_qp(host.qp, &attr, mask);
}

static void replace_qp(enum ibv_qp_type type)
{
	if (host.qp)
		assert_int_equal(ibv_destroy_qp(host.qp), 0);
	endpoint_add_qp(&host, type);
}

static void each_step_needs_exactly_its_attributes(void **state)
{
	struct ibv_qp_attr attr = connection_to(&host.gid, 1);

	for (size_t i = 0; i < TYPE_COUNT; i++) {
		replace_qp(types[i]);
		for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
			int mask = required_mask(types[i], to);

			for (int bit = IBV_QP_CUR_STATE; bit <= IBV_QP_DEST_QPN; bit <<= 1) {
				if (mask & bit)
					assert_int_equal(modify(attr, to, mask & ~bit), EINVAL);
			}
			assert_int_equal(modify(attr, to, mask | IBV_QP_CAP), EINVAL);
			assert_int_equal(modify(attr, to + 1, mask), EINVAL);
			assert_int_equal(qp_state(host.qp), to - 1);
			assert_int_equal(modify(attr, to, mask), 0);
		}
		assert_int_equal(modify(attr, IBV_QPS_INIT, IBV_QP_STATE), EINVAL);
		qp_move(host.qp, IBV_QPS_ERR);
		assert_int_equal(modify(attr, IBV_QPS_RTS, IBV_QP_STATE), EINVAL);
		qp_move(host.qp, IBV_QPS_RESET);
		assert_int_equal(modify(attr, IBV_QPS_ERR, IBV_QP_STATE), EINVAL);
	}
}

static void a_query_gives_back_what_was_set(void **state)
{
	struct ibv_qp_attr set = connection_to(&host.gid, 0x4321), got;
	struct ibv_qp_init_attr init;

	replace_qp(IBV_QPT_RC);
	set.sq_psn = 0x7f123456;
	qp_start(host.qp, set);
	set.min_rnr_timer = 3;
	assert_int_equal(ibv_modify_qp(host.qp, &set, IBV_QP_MIN_RNR_TIMER), 0);
	assert_int_equal(ibv_modify_qp(host.qp, &set, IBV_QP_TIMEOUT), EINVAL);

	assert_int_equal(ibv_query_qp(host.qp, &got, 0, &init), 0);
	assert_int_equal(got.qp_state, IBV_QPS_RTS);
	assert_int_equal(got.dest_qp_num, 0x4321);
	assert_int_equal(got.sq_psn, 0x123456);
	assert_int_equal(got.path_mtu, set.path_mtu);
	assert_int_equal(got.min_rnr_timer, 3);
	assert_int_equal(got.qp_access_flags, set.qp_access_flags);
	assert_memory_equal(&got.ah_attr.grh.dgid, &host.gid, sizeof(host.gid));
	assert_int_equal(init.cap.max_recv_wr, QUEUE_DEPTH);
}

static void refuses_values_that_the_device_lacks(void **state)
{
	const struct ibv_qp_attr good = connection_to(&host.gid, 1);
	int init = required_mask(IBV_QPT_RC, IBV_QPS_INIT);
	int rtr = required_mask(IBV_QPT_RC, IBV_QPS_RTR);
	struct ibv_qp_attr bad[] = { good, good, good, good, good };

	bad[0].port_num = 2;
	bad[1].pkey_index = 1;
	bad[2].path_mtu = IBV_MTU_4096 + 1;
	bad[3].max_dest_rd_atomic = 17;
	bad[4].qkey = 0x80010000;
	replace_qp(IBV_QPT_RC);
	assert_int_equal(modify(bad[0], IBV_QPS_INIT, init), EINVAL);
	assert_int_equal(modify(bad[1], IBV_QPS_INIT, init), EINVAL);
	assert_int_equal(modify(good, IBV_QPS_INIT, init), 0);
	assert_int_equal(modify(bad[2], IBV_QPS_RTR, rtr), EINVAL);
	assert_int_equal(modify(bad[3], IBV_QPS_RTR, rtr), EINVAL);
	assert_int_equal(modify(good, IBV_QPS_RTR, rtr | IBV_QP_ALT_PATH), EINVAL);
	replace_qp(IBV_QPT_UD);
	assert_int_equal(modify(bad[4], IBV_QPS_INIT, required_mask(IBV_QPT_UD, IBV_QPS_INIT)),
			 EPERM);
}

static void addresses_resolve_as_on_an_isolated_link(void **state)
{
	static const struct {
		const char *destination;
		uint8_t source_index;
		int error;
	} cases[] = {
		{ "::ffff:198.19.0.2", 3, 0 },
		{ "::ffff:198.19.0.9", 3, ETIMEDOUT },
		{ "::ffff:192.0.2.1", 3, ENETUNREACH },
		{ "::ffff:198.19.0.2", 1, EINVAL },
		{ "::ffff:239.1.1.1", 3, 0 },
		{ "ff0e::1", 1, 0 },
		{ "fe80::1", 0, 0 },
		{ "fe80::1", 1, ETIMEDOUT },
		{ "::", 1, ENETUNREACH },
	};
	int init = required_mask(IBV_QPT_UC, IBV_QPS_INIT);
	int rtr = required_mask(IBV_QPT_UC, IBV_QPS_RTR);
	struct ibv_qp_attr attr = connection_to(&host.gid, 1);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct ibv_ah *ah;

		inet_pton(AF_INET6, cases[i].destination, &attr.ah_attr.grh.dgid);
		attr.ah_attr.grh.sgid_index = cases[i].source_index;
		ah = ibv_create_ah(host.pd, &attr.ah_attr);
		assert_int_equal(ah ? ibv_destroy_ah(ah) : errno, cases[i].error);
		replace_qp(IBV_QPT_UC);
		assert_int_equal(modify(attr, IBV_QPS_INIT, init), 0);
		assert_int_equal(modify(attr, IBV_QPS_RTR, rtr), cases[i].error);
	}
	attr.ah_attr.grh.sgid_index = 4;
	assert_int_equal(modify(attr, IBV_QPS_RTR, rtr), ENODATA);
	attr.ah_attr.is_global = 0;
	assert_int_equal(modify(attr, IBV_QPS_RTR, rtr), EINVAL);
}

static void the_advertised_limits_can_be_used(void **state)
{
	struct ibv_qp_init_attr deep = default_qp(&host, IBV_QPT_RC), wide = deep;
	struct ibv_device_attr limits;

	assert_int_equal(ibv_query_device(host.context, &limits), 0);
	deep.cap = (struct ibv_qp_cap){ limits.max_qp_wr, limits.max_qp_wr, 1, 1, 0 };
	wide.cap = (struct ibv_qp_cap){ 1, 1, limits.max_sge, limits.max_sge, 0 };
	wide.qp_type = IBV_QPT_UD;
	assert_int_equal(ibv_destroy_qp(ibv_create_qp(host.pd, &wide)), 0);
	deep.qp_type = IBV_QPT_RAW_PACKET;
	assert_int_equal(ibv_destroy_qp(ibv_create_qp(host.pd, &deep)), 0);
	deep.cap.max_recv_wr++;
	assert_refused(ibv_create_qp(host.pd, &deep), EINVAL);
}

/* libmlx5 asks only that a request fit a WQE, which holds more entries than max_sge. */
static void every_entry_that_a_qp_is_granted_can_be_used(void **state)
{
	struct ibv_sge bytes[64];
	struct ibv_send_wr send = { .sg_list = bytes, .opcode = IBV_WR_SEND }, *bad;
	struct ibv_qp_init_attr attr;
	struct endpoint a, b;

	endpoint_open(&a, 0);
	endpoint_open(&b, 1);
	attr = default_qp(&a, IBV_QPT_RC);
	attr.cap.max_send_sge = sizeof(bytes) / sizeof(bytes[0]);
	while (!(a.qp = ibv_create_qp(a.pd, &attr)))
		assert_true(--attr.cap.max_send_sge);
	endpoint_add_qp(&b, IBV_QPT_RC);
	endpoints_connect(&a, &b);

	for (; send.num_sge < (int)attr.cap.max_send_sge; send.num_sge++) {
		a.buffer[send.num_sge] = send.num_sge;
		bytes[send.num_sge] = buffer_part(&a, send.num_sge, 1);
	}
	post_receive(&b, 0, send.num_sge);
	assert_int_equal(ibv_post_send(a.qp, &send, &bad), 0);
	expect_completion(b.cq, IBV_WC_SUCCESS);
	assert_memory_equal(b.buffer, a.buffer, send.num_sge);
	pair_close(&a, &b);
}

static void what_a_qp_uses_cannot_be_destroyed(void **state)
{
	const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };

	replace_qp(IBV_QPT_RC);
	assert_int_equal(ibv_attach_mcast(host.qp, &group, 0), EINVAL);
	replace_qp(IBV_QPT_UD);
	assert_int_equal(ibv_destroy_cq(host.cq), EBUSY);
	assert_int_equal(ibv_attach_mcast(host.qp, &host.gid, 0), EINVAL);
	assert_int_equal(ibv_attach_mcast(host.qp, &group, 0), 0);
	assert_int_equal(ibv_attach_mcast(host.qp, &group, 0), 0);
	assert_int_equal(ibv_destroy_qp(host.qp), EBUSY);
	assert_int_equal(ibv_detach_mcast(host.qp, &group, 1), EINVAL);
	assert_int_equal(ibv_detach_mcast(host.qp, &group, 0), 0);
	assert_int_equal(ibv_detach_mcast(host.qp, &group, 0), EINVAL);
}

static void every_rdma_type_receives_through_an_srq(void **state)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 4, .max_sge = 1 } };

	for (size_t i = 0; i < TYPE_COUNT; i++) {
		struct ibv_qp_init_attr init;
		struct endpoint a, b;

		endpoint_open(&a, 0);
		endpoint_open(&b, 1);
		endpoint_add_qp(&a, types[i]);
		init = default_qp(&b, types[i]);
		init.srq = ibv_create_srq(b.pd, &attr);
		if (types[i] == IBV_QPT_RAW_PACKET) {
			assert_refused(ibv_create_qp(b.pd, &init), EINVAL);
		} else {
			b.qp = ibv_create_qp(b.pd, &init);
			endpoints_connect(&a, &b);
			expect_delivery(&a, &b);
			assert_int_equal(ibv_destroy_qp(b.qp), 0);
			b.qp = NULL;
		}
		assert_int_equal(ibv_destroy_srq(init.srq), 0);
		pair_close(&a, &b);
	}
}

static int set_up(void **state)
{
	endpoint_open(&host, 0);
	return 0;
}

static int tear_down(void **state)
{
	endpoint_close(&host);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_step_needs_exactly_its_attributes),
		cmocka_unit_test(a_query_gives_back_what_was_set),
		cmocka_unit_test(refuses_values_that_the_device_lacks),
		cmocka_unit_test(addresses_resolve_as_on_an_isolated_link),
		cmocka_unit_test(the_advertised_limits_can_be_used),
		cmocka_unit_test(every_entry_that_a_qp_is_granted_can_be_used),
		cmocka_unit_test(what_a_qp_uses_cannot_be_destroyed),
		cmocka_unit_test(every_rdma_type_receives_through_an_srq),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
