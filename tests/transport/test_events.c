/* Completion events, and the asynchronous events of healthy queues. */
#include <infiniband/mlx5dv.h>

#include "support/traffic.h"

#define ARMING_DOORBELL 1

static struct endpoint a, b;
static struct ibv_comp_channel *channel;

static int open_with_channel(void **state)
{
	endpoint_open(&a, 0);
	endpoint_open(&b, 1);
	channel = ibv_create_comp_channel(b.context);
	assert_int_equal(ibv_destroy_cq(b.cq), 0);
	b.cq = ibv_create_cq(b.context, QUEUE_DEPTH, NULL, channel, 0);
	endpoint_add_qp(&a, IBV_QPT_RC);
	endpoint_add_qp(&b, IBV_QPT_RC);
	endpoints_connect(&a, &b);
	return 0;
}

static int close_pair(void **state)
{
	pair_close(&a, &b);
	return 0;
}

static void send_one(unsigned int flags)
{
	struct ibv_send_wr request = { .opcode = IBV_WR_SEND,
				       .send_flags = IBV_SEND_SIGNALED | flags };

	post_receive(&b, 0, 8);
	post_request(a.qp, request);
	expect_completion(a.cq, IBV_WC_SUCCESS);
}

static void expect_one_notification(void)
{
	struct ibv_cq *cq;
	void *context;

	assert_true(is_readable(channel->fd, PATIENCE_MS));
	assert_int_equal(ibv_get_cq_event(channel, &cq, &context), 0);
	assert_ptr_equal(cq, b.cq);
	ibv_ack_cq_events(cq, 1);
	assert_false(is_readable(channel->fd, 0));
}

static void each_arming_gives_one_event(void **state)
{
	send_one(0);
	assert_false(is_readable(channel->fd, 0));
	expect_completion(b.cq, IBV_WC_SUCCESS);
	for (int i = 0; i < 6; i++) {
		assert_int_equal(ibv_req_notify_cq(b.cq, 0), 0);
		assert_false(is_readable(channel->fd, 0));
		send_one(0);
		send_one(0);
		expect_one_notification();
		expect_completion(b.cq, IBV_WC_SUCCESS);
		expect_completion(b.cq, IBV_WC_SUCCESS);
	}
}

static void arming_late_misses_nothing(void **state)
{
	send_one(0);
	assert_int_equal(ibv_req_notify_cq(b.cq, 0), 0);
	expect_one_notification();
	assert_int_equal(ibv_req_notify_cq(b.cq, 0), 0);
	assert_false(is_readable(channel->fd, 0));
}

/* As DPDK and UCX do, without calling verbs. */
static void arm_with_a_plain_store(uint32_t command, uint32_t entries_taken)
{
	struct mlx5dv_cq raw = { 0 };

	assert_int_equal(
		mlx5dv_init_obj(&(struct mlx5dv_obj){ .cq = { b.cq, &raw } }, MLX5DV_OBJ_CQ), 0);
	__atomic_store_n(&raw.dbrec[ARMING_DOORBELL], htobe32(command | entries_taken),
			 __ATOMIC_RELEASE);
}

static void arming_late_with_a_plain_store_misses_nothing(void **state)
{
	send_one(0);
	arm_with_a_plain_store(MLX5_CQ_DB_REQ_NOT, 0);
	expect_one_notification();
	expect_completion(b.cq, IBV_WC_SUCCESS);

	arm_with_a_plain_store(MLX5_CQ_DB_REQ_NOT_SOL, 1);
	send_one(0);
	assert_false(is_readable(channel->fd, 0));
	arm_with_a_plain_store(MLX5_CQ_DB_REQ_NOT, 1);
	expect_one_notification();
}

/* UCX has a thread that polls by the clock, while the one that armed sleeps. */
static void an_entry_that_is_taken_after_the_arming_still_raises_its_event(void **state)
{
	send_one(0);
	arm_with_a_plain_store(MLX5_CQ_DB_REQ_NOT, 0);
	expect_completion(b.cq, IBV_WC_SUCCESS);
	expect_one_notification();
}

static void solicited_arming_waits_for_a_solicited_message_or_an_error(void **state)
{
	assert_int_equal(ibv_req_notify_cq(b.cq, 1), 0);
	send_one(IBV_SEND_SIGNALED);
	assert_false(is_readable(channel->fd, 0));
	send_one(IBV_SEND_SOLICITED);
	expect_one_notification();

	assert_int_equal(ibv_req_notify_cq(b.cq, 1), 0);
	post_receive(&b, 0, 8);
	qp_move(b.qp, IBV_QPS_ERR);
	expect_one_notification();
}

static void sqd_finishes_what_was_begun_and_holds_the_rest(void **state)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	post_send(&a, 1, 8);
	assert_int_equal(ibv_modify_qp(a.qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	post_send(&a, 2, 8);
	assert_false(is_readable(a.context->async_fd, 0));
	post_receive(&b, 0, 8);
	post_receive(&b, 0, 8);
	expect_event(a.context, IBV_EVENT_SQ_DRAINED);
	assert_int_equal(expect_completion(a.cq, IBV_WC_SUCCESS).wr_id, 1);
	expect_no_completion(a.cq);
	qp_move(a.qp, IBV_QPS_RTS);
	assert_int_equal(expect_completion(a.cq, IBV_WC_SUCCESS).wr_id, 2);
}

static void the_first_request_in_rtr_establishes_communication(void **state)
{
	struct ibv_qp_attr attr = connection_to(&a.gid, a.qp->qp_num);

	qp_move(b.qp, IBV_QPS_RESET);
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTR; attr.qp_state++)
		assert_int_equal(
			ibv_modify_qp(b.qp, &attr, required_mask(IBV_QPT_RC, attr.qp_state)), 0);
	send_one(0);
	send_one(0);
	expect_event(b.context, IBV_EVENT_COMM_EST);
	assert_false(is_readable(b.context->async_fd, 0));
}

static void a_shared_queue_reports_its_limit_and_outlives_a_failed_qp(void **state)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 8, .max_sge = 1 } };
	struct ibv_qp_init_attr attr = default_qp(&b, IBV_QPT_RC);

	attr.srq = ibv_create_srq(b.pd, &init);
	assert_int_equal(ibv_destroy_qp(b.qp), 0);
	b.qp = ibv_create_qp(b.pd, &attr);
	qp_move(a.qp, IBV_QPS_RESET);
	endpoints_connect(&a, &b);
	for (int i = 0; i < 50; i++)
		expect_delivery(&a, &b);

	for (int i = 0; i < 4; i++)
		post_receive(&b, i, 8);
	assert_int_equal(
		ibv_modify_srq(attr.srq, &(struct ibv_srq_attr){ .srq_limit = 3 }, IBV_SRQ_LIMIT),
		0);
	for (int i = 0; i < 3; i++) {
		post_send(&a, 0, 8);
		assert_int_equal(expect_completion(b.cq, IBV_WC_SUCCESS).wr_id, i);
		if (i == 1)
			expect_event(b.context, IBV_EVENT_SRQ_LIMIT_REACHED);
		assert_false(is_readable(b.context->async_fd, 0));
	}
	qp_move(b.qp, IBV_QPS_ERR);
	expect_event(b.context, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_no_completion(b.cq);

	assert_int_equal(ibv_destroy_qp(b.qp), 0);
	b.qp = NULL;
	assert_int_equal(ibv_destroy_srq(attr.srq), 0);
}

#define pair_test(test) cmocka_unit_test_setup_teardown(test, open_with_channel, close_pair)

int main(void)
{
	const struct CMUnitTest tests[] = {
		pair_test(each_arming_gives_one_event),
		pair_test(arming_late_misses_nothing),
		pair_test(arming_late_with_a_plain_store_misses_nothing),
		pair_test(an_entry_that_is_taken_after_the_arming_still_raises_its_event),
		pair_test(solicited_arming_waits_for_a_solicited_message_or_an_error),
		pair_test(sqd_finishes_what_was_begun_and_holds_the_rest),
		pair_test(the_first_request_in_rtr_establishes_communication),
		pair_test(a_shared_queue_reports_its_limit_and_outlives_a_failed_qp),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
