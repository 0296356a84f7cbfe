/* Resources fetched one at a time, and dumps that take many messages. */
#include <stdlib.h>
#include <unistd.h>

#include "nldev/client.h"

#define MANY_REGIONS 100000
#define MANY_QPS 900

static void one_qp_is_fetched_by_number_and_port(void **state)
{
	struct endpoint a, b;
	uint32_t number;

	endpoint_open(&a, 0);
	endpoint_add_qp(&a, IBV_QPT_RC);
	number = a.qp->qp_num;
	assert_int_equal(ask(COMMAND(RES_QP_GET), FIELDS(ON_PORT(0), FIELD(RES_LQPN, number))),
			 EAGAIN);
	assert_int_equal(dump(COMMAND(RES_QP_GET), FIELDS(ON_PORT(0))), 0);
	assert_int_equal(count_in_answer(ATTR(RES_LQPN)), 0);

	endpoint_open(&b, 1);
	endpoint_add_qp(&b, IBV_QPT_RC);
	endpoints_connect(&a, &b);
	assert_int_equal(ask(COMMAND(RES_QP_GET), FIELDS(ON_PORT(0), FIELD(RES_LQPN, number))), 0);
	assert_int_equal(number_in_answer(ATTR(RES_RQPN)), b.qp->qp_num);
	assert_int_equal(number_in_answer(ATTR(RES_STATE)), IBV_QPS_RTS);
	assert_int_equal(number_in_answer(ATTR(RES_PID)), getpid());

	assert_int_equal(ask(COMMAND(RES_QP_GET), FIELDS(ON_PORT(0), FIELD(RES_LQPN, number - 1))),
			 ENOENT);
	assert_int_equal(
		ask(COMMAND(RES_QP_GET), FIELDS(FIELD(DEV_INDEX, 0), FIELD(RES_LQPN, number))),
		EINVAL);
	assert_int_equal(ask(COMMAND(RES_MR_GET), FIELDS(ON_PORT(0), FIELD(RES_MRN, 0))), EINVAL);
	pair_close(&a, &b);
}

static void expect_rising(uint16_t type, size_t count)
{
	int64_t last = -1;

	assert_int_equal(count_in_answer(type), count);
	for (size_t i = 0; i < answer.count; i++) {
		if (answer.fields[i].type != type)
			continue;
		assert_true((int64_t)answer.fields[i].number > last);
		last = answer.fields[i].number;
	}
}

static void a_hundred_thousand_regions_are_listed_once_each(void **state)
{
	const struct field *fields = FIELDS(FIELD(DEV_INDEX, 0), FIELD(STAT_RES, ATTR(RES_MR)));
	struct ibv_mr **regions = calloc(MANY_REGIONS, sizeof(*regions));
	const struct nlmsghdr *request = make_request(COMMAND(STAT_GET), NLM_F_DUMP, fields);
	struct mnl_socket *socket = open_netlink();
	struct endpoint a;

	endpoint_open(&a, 0);
	for (size_t i = 0; i < MANY_REGIONS; i++) {
		regions[i] = ibv_reg_mr(a.pd, a.buffer, 1, i % 100 ? 0 : IBV_ACCESS_ON_DEMAND);
		assert_non_null(regions[i]);
	}
	/* Neither does an unread dump hold anybody up, nor does it skip when its start goes. */
	assert_true(mnl_socket_sendto(socket, request, request->nlmsg_len) > 0);
	assert_int_equal(ibv_dereg_mr(regions[0]), 0);
	assert_int_equal(read_answer(socket), 0);
	expect_rising(ATTR(RES_MRN), MANY_REGIONS + 1);
	assert_int_equal(count_in_answer(ATTR(STAT_HWCOUNTERS)), MANY_REGIONS / 100);

	for (size_t i = 1; i < MANY_REGIONS; i++)
		assert_int_equal(ibv_dereg_mr(regions[i]), 0);
	mnl_socket_close(socket);
	endpoint_close(&a);
	free(regions);
}

static void a_dump_fills_the_room_that_its_reader_has_offered(void **state)
{
	const struct nlmsghdr *request =
		make_request(COMMAND(RES_MR_GET), NLM_F_DUMP, FIELDS(FIELD(DEV_INDEX, 0)));
	struct mnl_socket *socket = open_netlink();
	char buffer[10001];
	struct endpoint a;

	endpoint_open(&a, 0);
	for (int i = 0; i < 500; i++)
		assert_non_null(ibv_reg_mr(a.pd, a.buffer, 1, 0));
	assert_true(mnl_socket_sendto(socket, request, request->nlmsg_len) > 0);
	assert_in_range(mnl_socket_recvfrom(socket, buffer, sizeof(buffer)), 4000, 4096);
	assert_in_range(mnl_socket_recvfrom(socket, buffer, sizeof(buffer)), 9900, 10000);
	mnl_socket_close(socket);
	assert_int_equal(ibv_close_device(a.context), 0);
}

static void entries_too_long_for_a_message_are_continued(void **state)
{
	struct ibv_srq_init_attr queue = { .attr = { .max_wr = 1, .max_sge = 1 } };
	const struct field *qps = FIELDS(ON_PORT(0), FIELD(STAT_RES, ATTR(RES_QP)));
	struct ibv_qp *made[MANY_QPS];
	struct ibv_srq *srq;
	struct endpoint a;

	assert_int_equal(ask(COMMAND(STAT_SET),
			     FIELDS(ON_PORT(0), FIELD(STAT_RES, ATTR(RES_QP)),
				    FIELD(STAT_MODE, RDMA_COUNTER_MODE_AUTO),
				    FIELD(STAT_AUTO_MODE_MASK, RDMA_COUNTER_MASK_QP_TYPE))),
			 0);
	endpoint_open(&a, 0);
	srq = ibv_create_srq(a.pd, &queue);
	for (size_t i = 0; i < MANY_QPS; i++) {
		struct ibv_qp_init_attr attr = default_qp(&a, IBV_QPT_UD);

		attr.cap.max_send_wr = attr.cap.max_recv_wr = 1;
		attr.srq = i % 2 || i < 4 ? srq : NULL;
		made[i] = ibv_create_qp(a.pd, &attr);
		assert_non_null(made[i]);
		qp_start(made[i], connection_to(&a.gid, 0));
	}

	assert_int_equal(dump(COMMAND(STAT_GET), qps), 0);
	expect_rising(ATTR(RES_LQPN), MANY_QPS);
	assert_true(answer.messages > 1);
	assert_int_equal(count_in_answer(ATTR(STAT_HWCOUNTER_ENTRY)), 31);

	assert_int_equal(dump(COMMAND(RES_SRQ_GET), FIELDS(FIELD(DEV_INDEX, 0))), 0);
	assert_int_equal(number_in_answer(ATTR(MIN_RANGE)), made[0]->qp_num);
	assert_int_equal(number_in_answer(ATTR(MAX_RANGE)), made[3]->qp_num);
	expect_rising(ATTR(RES_LQPN), (MANY_QPS - 4) / 2);

	for (size_t i = 0; i < MANY_QPS; i++)
		assert_int_equal(ibv_destroy_qp(made[i]), 0);
	assert_int_equal(ibv_destroy_srq(srq), 0);
	endpoint_close(&a);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_qp_is_fetched_by_number_and_port),
		cmocka_unit_test(a_hundred_thousand_regions_are_listed_once_each),
		cmocka_unit_test(a_dump_fills_the_room_that_its_reader_has_offered),
		cmocka_unit_test(entries_too_long_for_a_message_are_continued),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
