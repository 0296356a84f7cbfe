/* What a forked child can do with the contexts and objects that it inherits. */
#include <pthread.h>
#include <stdatomic.h>

#include "support/endpoint.h"

static struct endpoint a, b;

static void use_new_contexts(void *unused)
{
	struct endpoint c, d;

	pair_open(&c, &d, IBV_QPT_RC);
	expect_delivery(&c, &d);
	pair_close(&c, &d);
}

static void a_child_can_open_the_device(void **state)
{
	expect_child_success(start_child(use_new_contexts, NULL));
	expect_delivery(&a, &b);
}

static void destroy_inherited_objects(void *unused)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct ibv_qp_init_attr init = default_qp(&a, IBV_QPT_RC);

	assert_int_equal(ibv_modify_qp(a.qp, &attr, IBV_QP_STATE), EIO);
	assert_int_equal(ibv_resize_cq(a.cq, 4000), EIO);
	assert_refused(ibv_create_qp(a.pd, &init), EIO);
	post_send(&a, 0, 8);
	pair_close(&a, &b);
}

static void inherited_objects_can_only_be_destroyed(void **state)
{
	post_receive(&b, 0, 8);
	expect_child_success(start_child(destroy_inherited_objects, NULL));
	assert_int_equal(ibv_poll_cq(b.cq, 1, &(struct ibv_wc){ 0 }), 0);
	expect_delivery(&a, &b);
}

static void renew(struct endpoint *endpoint)
{
	endpoint->cq = ibv_create_cq(endpoint->context, QUEUE_DEPTH, NULL, NULL, 0);
	endpoint->mr = ibv_reg_mr(endpoint->pd, endpoint->buffer, BUFFER_SIZE, ALL_ACCESS);
	assert_non_null(endpoint->mr);
	endpoint_add_qp(endpoint, IBV_QPT_RC);
}

static void cause_event(struct endpoint *endpoint)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	assert_int_equal(
		ibv_modify_qp(endpoint->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	assert_true(is_readable(endpoint->context->async_fd, PATIENCE_MS));
}

static void use_inherited_contexts(void *unused)
{
	assert_false(is_readable(a.context->async_fd, 0));
	assert_int_equal(ibv_destroy_qp(a.qp), 0);
	renew(&a);
	renew(&b);
	endpoints_connect(&a, &b);
	expect_delivery(&a, &b);
	cause_event(&a);
	cause_event(&b);
	assert_ptr_equal(expect_event(a.context, IBV_EVENT_SQ_DRAINED).element.qp, a.qp);
}

static void an_inherited_context_has_events_of_its_own(void **state)
{
	cause_event(&a);
	expect_child_success(start_child(use_inherited_contexts, NULL));
	assert_ptr_equal(expect_event(a.context, IBV_EVENT_SQ_DRAINED).element.qp, a.qp);
	assert_false(is_readable(b.context->async_fd, 0));
}

static atomic_bool querying, stop;

/*
 * ASan's allocator stays locked in the child if another thread is inside it at the fork. So this
 * is a verb for which libmlx5 does not allocate, and no fork comes before the thread is under way.
 */
static void *keep_querying(void *unused)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	while (!stop) {
		ibv_query_qp(a.qp, &attr, IBV_QP_STATE, &init);
		querying = true;
	}
	return NULL;
}

static void make_an_object(void *unused)
{
	assert_non_null(ibv_alloc_pd(a.context));
}

static void a_fork_in_the_middle_of_a_command_leaves_no_lock_held(void **state)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, keep_querying, NULL), 0);
	while (!querying)
		sched_yield();
	for (int i = 0; i < 10; i++)
		expect_child_success(start_child(make_an_object, NULL));
	stop = true;
	pthread_join(thread, NULL);
}

static int set_up(void **state)
{
	pair_open(&a, &b, IBV_QPT_RC);
	return 0;
}

static int tear_down(void **state)
{
	pair_close(&a, &b);
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_child_can_open_the_device),
		TEST(inherited_objects_can_only_be_destroyed),
		TEST(an_inherited_context_has_events_of_its_own),
		TEST(a_fork_in_the_middle_of_a_command_leaves_no_lock_held),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
