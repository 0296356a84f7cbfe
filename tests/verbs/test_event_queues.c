/* Completion channels and asynchronous events: none is lost, and none outlives its object. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/endpoint.h"

#define PIPE_SIZE 4096
/* Several of the pauses that the NIC makes between attempts to write to a full pipe. */
#define IDLE_US 50000

static struct endpoint host;
static struct ibv_comp_channel *channel;

static int set_up(void **state)
{
	endpoint_open(&host, 0);
	channel = ibv_create_comp_channel(host.context);
	return !channel;
}

static int tear_down(void **state)
{
	assert_int_equal(ibv_destroy_comp_channel(channel), 0);
	endpoint_close(&host);
	return 0;
}

/* A QP in the error state completes each receive at once, which is the cheapest event. */
static struct endpoint open_source(void)
{
	struct endpoint source = host;

	source.cq = ibv_create_cq(host.context, QUEUE_DEPTH, NULL, channel, 0);
	assert_non_null(source.cq);
	endpoint_add_qp(&source, IBV_QPT_RC);
	qp_start(source.qp, connection_to(&host.gid, source.qp->qp_num));
	qp_move(source.qp, IBV_QPS_ERR);
	return source;
}

static void close_source(struct endpoint *source)
{
	assert_int_equal(ibv_destroy_qp(source->qp), 0);
	assert_int_equal(ibv_destroy_cq(source->cq), 0);
}

static void raise_event(struct endpoint *source)
{
	assert_int_equal(ibv_req_notify_cq(source->cq, 0), 0);
	post_receive(source, 0, 8);
	expect_completion(source->cq, IBV_WC_WR_FLUSH_ERR);
}

static void expect_event_of(const struct endpoint *source)
{
	struct ibv_cq *cq;
	void *context;

	assert_true(is_readable(channel->fd, PATIENCE_MS));
	assert_int_equal(ibv_get_cq_event(channel, &cq, &context), 0);
	assert_ptr_equal(cq, source->cq);
	ibv_ack_cq_events(cq, 1);
}

/* A wrong count of the events that were read would make ibv_destroy_cq() hang. */
static void unread_events_go_with_their_cq(void **state)
{
	struct endpoint kept = open_source(), gone = open_source();

	for (int i = 0; i < 100; i++) {
		raise_event(&gone);
		raise_event(&kept);
	}
	expect_event_of(&gone);
	close_source(&gone);
	for (int i = 0; i < 100; i++)
		expect_event_of(&kept);
	assert_false(is_readable(channel->fd, 0));
	close_source(&kept);
}

static void a_full_pipe_loses_nothing(void **state)
{
	struct endpoint sources[] = { open_source(), open_source() }, gone = open_source();
	const int count = 3 * PIPE_SIZE / sizeof(uint64_t);

	assert_int_equal(fcntl(channel->fd, F_SETPIPE_SZ, PIPE_SIZE), getpagesize());
	for (int i = 0; i < count; i++) {
		raise_event(&sources[i % 3 == 0]);
		raise_event(&gone);
	}
	close_source(&gone);
	for (int i = 0; i < count; i++)
		expect_event_of(&sources[i % 3 == 0]);
	assert_false(is_readable(channel->fd, 0));
	close_source(&sources[0]);
	close_source(&sources[1]);
}

static nlink_t count_threads(void)
{
	struct stat tasks;

	assert_int_equal(stat("/proc/self/task", &tasks), 0);
	return tasks.st_nlink - 2; /* "." and ".." */
}

static void fill_a_pipe_twice(void *unused)
{
	nlink_t threads;

	assert_int_equal(set_up(NULL), 0);
	threads = count_threads();
	for (int round = 0; round < 2; round++) {
		a_full_pipe_loses_nothing(NULL);
		usleep(IDLE_US);
		assert_int_equal(count_threads(), threads + 1);
	}
}

/* A thread uses the allocator as it ends, so one that ended by itself could race with a fork. */
static void one_thread_stays_to_serve_full_pipes(void **state)
{
	expect_child_success(start_child(fill_a_pipe_twice, NULL));
}

static void a_closed_channel_raises_no_signal(void **state)
{
	struct endpoint source = open_source();

	close(channel->fd);
	channel->fd = -1;
	raise_event(&source);
	close_source(&source);
}

static void a_cq_needs_a_real_channel_and_vector(void **state)
{
	struct ibv_comp_channel wrong = { host.context, host.context->async_fd, 0 };

	assert_refused(ibv_create_cq(host.context, 1, NULL, &wrong, 0), EBADF);
	assert_refused(ibv_create_cq(host.context, 1, NULL, NULL, host.context->num_comp_vectors),
		       EINVAL);
}

static void moderation_delays_an_event(void **state)
{
	struct ibv_modify_cq_attr attr = { IBV_CQ_ATTR_MODERATE, { 10, 4000 } };
	struct endpoint source = open_source();
	double start;

	assert_int_equal(ibv_modify_cq(source.cq, &attr), 0);
	start = seconds_now();
	raise_event(&source);
	expect_event_of(&source);
	assert_true(seconds_now() - start >= 0.004);

	/* Its timer must not outlive it. */
	raise_event(&source);
	attr.moderate.cq_period = 4096;
	assert_int_equal(ibv_modify_cq(source.cq, &attr), EINVAL);
	close_source(&source);
	assert_false(is_readable(channel->fd, 10));
}

static void a_resized_cq_keeps_its_entries(void **state)
{
	struct endpoint source = open_source();

	for (size_t i = 0; i < 20; i++)
		post_receive(&source, i, 8);
	assert_int_equal(ibv_resize_cq(source.cq, 8), EINVAL);
	assert_int_equal(ibv_resize_cq(source.cq, 1000), 0);
	assert_int_equal(source.cq->cqe, 1023);
	for (size_t i = 0; i < 2000; i++) {
		post_receive(&source, i + 20, 8);
		assert_int_equal(await_completion(source.cq).wr_id, i);
		if (i == 1500)
			assert_int_equal(ibv_resize_cq(source.cq, 31), 0);
	}
	close_source(&source);
}

static void an_unread_async_event_goes_with_its_qp(void **state)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 4, .max_sge = 1 } };
	struct ibv_qp_init_attr init = default_qp(&host, IBV_QPT_RC);
	struct ibv_qp *qps[3];

	init.srq = ibv_create_srq(host.pd, &attr);
	for (size_t i = 0; i < 3; i++) {
		qps[i] = ibv_create_qp(host.pd, &init);
		qp_start(qps[i], connection_to(&host.gid, 1));
		qp_move(qps[i], IBV_QPS_ERR);
	}
	assert_int_equal(ibv_destroy_srq(init.srq), EBUSY);
	assert_int_equal(ibv_destroy_qp(qps[1]), 0);
	for (size_t i = 0; i < 3; i += 2) {
		assert_ptr_equal(
			expect_event(host.context, IBV_EVENT_QP_LAST_WQE_REACHED).element.qp,
			qps[i]);
		assert_int_equal(ibv_destroy_qp(qps[i]), 0);
	}
	assert_false(is_readable(host.context->async_fd, 0));
	assert_int_equal(ibv_destroy_srq(init.srq), 0);
}

static void an_srq_reports_its_limit_once(void **state)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 8, .max_sge = 1 } };
	struct ibv_qp_init_attr init = default_qp(&host, IBV_QPT_RC);
	struct ibv_srq_attr limit = { .srq_limit = 1000 };

	init.srq = ibv_create_srq(host.pd, &attr);
	assert_int_equal(ibv_modify_srq(init.srq, &limit, IBV_SRQ_LIMIT), EINVAL);
	assert_int_equal(ibv_modify_srq(init.srq, &limit, IBV_SRQ_MAX_WR), EINVAL);
	host.qp = ibv_create_qp(host.pd, &init);
	endpoint_connect(&host, &host.gid, host.qp->qp_num);
	limit.srq_limit = 2;
	post_receive(&host, 0, 8);
	assert_int_equal(ibv_modify_srq(init.srq, &limit, IBV_SRQ_LIMIT), 0);
	assert_int_equal(ibv_query_srq(init.srq, &limit), 0);
	assert_int_equal(limit.srq_limit, 2);

	post_send(&host, 8, 8);
	assert_ptr_equal(expect_event(host.context, IBV_EVENT_SRQ_LIMIT_REACHED).element.srq,
			 init.srq);
	assert_int_equal(ibv_query_srq(init.srq, &limit), 0);
	assert_int_equal(limit.srq_limit, 0);
	assert_int_equal(ibv_destroy_qp(host.qp), 0);
	host.qp = NULL;
	assert_int_equal(ibv_destroy_srq(init.srq), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(unread_events_go_with_their_cq),
		TEST(a_full_pipe_loses_nothing),
		cmocka_unit_test(one_thread_stays_to_serve_full_pipes),
		TEST(a_closed_channel_raises_no_signal),
		TEST(a_cq_needs_a_real_channel_and_vector),
		TEST(moderation_delays_an_event),
		TEST(a_resized_cq_keeps_its_entries),
		TEST(an_unread_async_event_goes_with_its_qp),
		TEST(an_srq_reports_its_limit_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
