/* QPs that fail, pages that are taken away, links that go down and devices that are unplugged. */
#include <errno.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "faults/scene.h"

#define PAGES 4

static void an_idle_qp_is_failed_and_flushed(void **state)
{
	scene_open(IBV_QPT_RC, TIMEOUT_1_MS);
	at_far(post_receives, 2);
	assert_int_equal(fault("qp-error --qp %u", far.qp_number), 1);
	assert_int_equal(rise(FAR, "resp_cqe_flush_error"), 2);
	at_far(expect_qp_failure, IBV_EVENT_QP_FATAL);
	at_far(expect_failed_receive, IBV_WC_WR_FLUSH_ERR);
	fault_fails("qp-error --qp %u", far.qp_number);

	expect_nothing(&near, 0);
	transfer(&near, &far, IBV_WR_RDMA_WRITE, 8, IBV_WC_RETRY_EXC_ERR);
}

static void a_qp_fails_at_its_nth_message(void **state)
{
	scene_open(IBV_QPT_RC, TIMEOUT_LONG);
	fault("qp-error --nth 3");
	transfer(&near, &far, IBV_WR_RDMA_WRITE, 8, IBV_WC_SUCCESS);
	transfer(&near, &far, IBV_WR_RDMA_READ, 8, IBV_WC_SUCCESS);
	transfer(&near, &far, IBV_WR_RDMA_WRITE, 8, IBV_WC_WR_FLUSH_ERR);
	expect_qp_failure(&near, IBV_EVENT_QP_FATAL);
	assert_int_equal(rise(NEAR, "req_cqe_flush_error"), 1);
	assert_int_equal(rise(FAR, "port_rcv_packets"), 2);
}

static void a_passive_qp_fails_at_its_nth_message(void **state)
{
	scene_open(IBV_QPT_RC, TIMEOUT_1_MS);
	fault("qp-error --incoming --nth 2");
	transfer(&near, &far, IBV_WR_RDMA_WRITE, 8, IBV_WC_SUCCESS);
	transfer(&near, &far, IBV_WR_RDMA_WRITE, 8, IBV_WC_RETRY_EXC_ERR);
	at_far(expect_qp_failure, IBV_EVENT_QP_FATAL);
}

static void a_stopped_process_is_reported_and_catches_up(void **state)
{
	scene_open(IBV_QPT_RC, TIMEOUT_LONG);
	stop_child(far_pid);
	fault("drop --pid %d", getpid());
	fault_fails("qp-error --pid %d", far_pid);
	assert_int_equal(kill(far_pid, SIGCONT), 0);
	at_far(expect_qp_failure, IBV_EVENT_QP_FATAL);
}

static void a_stopped_peer_costs_no_retries_behind_a_loss(void **state)
{
	scene_open(IBV_QPT_RC, TIMEOUT_1_MS);
	at_far(post_receives, 2);
	fault("drop --nth 2 --count 7 -d mlx5_0");
	stop_child(far_pid);
	send_numbers(0, 2);
	usleep(50000);
	assert_int_equal(kill(far_pid, SIGCONT), 0);
	expect_sent(2);
	assert_int_equal(rise(FAR, "duplicate_request"), 0);
}

static uint64_t register_on_demand(struct endpoint *endpoint, uint64_t unused)
{
	assert_int_equal(ibv_dereg_mr(endpoint->mr), 0);
	assert_int_equal(madvise(endpoint->buffer, BUFFER_SIZE, MADV_DONTNEED), 0);
	endpoint->mr = ibv_reg_mr(endpoint->pd, endpoint->buffer, PAGES * (size_t)getpagesize(),
				  IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | IBV_ACCESS_ON_DEMAND);
	assert_non_null(endpoint->mr);
	return endpoint->mr->rkey;
}

/* As stock `rdma` shows it for the one on-demand region. */
static uint64_t region_figure(const char *name)
{
	return shell(0,
		     "rdma statistic show mr | grep page_faults | "
		     "sed -E 's/.*%s ([0-9]+).*/\\1/'",
		     name);
}

static void invalidated_pages_fault_again(void **state)
{
	const uint32_t size = PAGES * getpagesize();

	scene_open(IBV_QPT_RC, TIMEOUT_LONG);
	fault_fails("invalidate");
	far.rkey = at_far(register_on_demand, 0);
	fill_with_pattern(near.buffer, size, 1);
	fill_with_pattern(near.buffer + size, size, 1);
	transfer(&near, &far, IBV_WR_RDMA_WRITE, size, IBV_WC_SUCCESS);
	assert_int_equal(region_figure("page_faults"), PAGES);

	fault_fails("invalidate -d mlx5_0");
	assert_int_equal(fault("invalidate -d mlx5_1 --mr %u", (unsigned)region_figure("mrn")), 1);
	assert_int_equal(region_figure("page_invalidations"), PAGES);
	memset(near.buffer, 0, size);
	transfer(&near, &far, IBV_WR_RDMA_READ, size, IBV_WC_SUCCESS);
	assert_memory_equal(near.buffer, near.buffer + size, size);
	assert_int_equal(region_figure("page_faults"), 2 * PAGES);

	assert_int_equal(fault("invalidate --qp %u", far.qp_number), 1);
	fault("invalidate --incoming --nth 2");
	for (int i = 0; i < 3; i++)
		transfer(&near, &far, IBV_WR_RDMA_WRITE, size, IBV_WC_SUCCESS);
	assert_int_equal(region_figure("page_invalidations"), 3 * PAGES);
	assert_int_equal(region_figure("page_faults"), 4 * PAGES);
	at_far(expect_nothing, 0);
}

static uint64_t port_state(struct endpoint *endpoint, uint64_t unused)
{
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_port(endpoint->context, PORT, &port), 0);
	return port.state;
}

static void a_link_that_stays_down_exceeds_the_retries(void **state)
{
	struct ibv_context *second;

	scene_open(IBV_QPT_RC, TIMEOUT_1_MS);
	second = open_device(FAR);
	fault("link-down -d mlx5_1");
	at_far(expect_device_event, IBV_EVENT_PORT_ERR);
	assert_int_equal(expect_event(second, IBV_EVENT_PORT_ERR).element.port_num, PORT);
	assert_int_equal(at_far(port_state, 0), IBV_PORT_DOWN);
	assert_int_equal(port_state(&near, 0), IBV_PORT_ACTIVE);
	transfer(&near, &far, IBV_WR_RDMA_WRITE, 8, IBV_WC_RETRY_EXC_ERR);
	expect_nothing(&near, 0);

	fault("clear");
	at_far(expect_device_event, IBV_EVENT_PORT_ACTIVE);
	assert_int_equal(at_far(port_state, 0), IBV_PORT_ACTIVE);
	assert_int_equal(rise(FAR, "link_downed"), 1);
	assert_int_equal(rise(NEAR, "link_downed"), 0);
	ibv_close_device(second);
}

static void traffic_outlives_a_short_outage(void **state)
{
	scene_open(IBV_QPT_RC, TIMEOUT_LONG);
	at_far(post_receives, 4);
	fault("link-down --nth 2");
	send_numbers(0, 3);
	expect_event(near.context, IBV_EVENT_PORT_ERR);
	expect_received(0, 1);
	at_far(expect_nothing, 0);
	fault("link-up");
	expect_device_event(&near, IBV_EVENT_PORT_ACTIVE);
	send_numbers(3, 1);
	expect_sent(4);
	expect_received(1, 3);
	assert_int_equal(rise(NEAR, "link_downed"), 1);
	assert_int_equal(rise(NEAR, "packet_seq_err"), 1);
}

static void what_is_on_its_way_outruns_an_outage(void **state)
{
	scene_open(IBV_QPT_RC, TIMEOUT_LONG);
	at_far(post_receives, 3);
	fault("rnr --nth 100"); /* so that the receiver looks at faults */
	stop_child(far_pid);
	send_numbers(0, 3);
	fault_fails("link-down -d mlx5_1");
	assert_int_equal(kill(far_pid, SIGCONT), 0);
	expect_sent(3);
	expect_received(0, 3);
}

static void no_nak_crosses_a_dead_link(void **state)
{
	scene_open(IBV_QPT_RC, TIMEOUT_1_MS);
	at_far(post_receives, 3);
	fault("link-down --incoming --nth 2");
	stop_child(far_pid);
	send_numbers(0, 3);
	assert_int_equal(kill(far_pid, SIGCONT), 0);
	expect_sent(1);
	expect_completion(near.cq, IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(rise(FAR, "out_of_sequence") + rise(NEAR, "packet_seq_err"), 0);
}

static uint64_t expect_disassociated(struct endpoint *endpoint, uint64_t unused)
{
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_port(endpoint->context, PORT, &port), EIO);
	assert_refused(ibv_alloc_pd(endpoint->context), EIO);
	post_send(endpoint, 0, 8);
	return expect_nothing(endpoint, 0);
}

static int device_count(void)
{
	int count;

	ibv_free_device_list(ibv_get_device_list(&count));
	return count;
}

static void a_removed_device_completes_nothing_more(void **state)
{
	scene_open(IBV_QPT_RC, TIMEOUT_1_MS);
	at_far(post_receives, 1);
	fault("remove -d mlx5_1");
	at_far(expect_device_event, IBV_EVENT_DEVICE_FATAL);
	at_far(expect_disassociated, 0);
	assert_int_equal(device_count(), 1);
	transfer(&near, &far, IBV_WR_SEND, 8, IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(rise(NEAR, "req_transport_retries_exceeded"), 1);

	fault_fails("clear");
	at_far(expect_disassociated, 0);
}

static void *await_completion_event(void *channel)
{
	struct ibv_cq *cq;
	void *context;

	return ibv_get_cq_event(channel, &cq, &context) && errno == EIO ? channel : NULL;
}

static void removal_ends_waits_and_connections(void **state)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(0xc6130002) } };
	struct rdma_event_channel *events = rdma_create_event_channel();
	struct ibv_comp_channel *channel;
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;
	pthread_t waiter;
	void *result;

	assert_int_equal(rdma_create_id(events, &id, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_bind_addr(id, (struct sockaddr *)&address), 0);
	channel = ibv_create_comp_channel(id->verbs);
	assert_int_equal(pthread_create(&waiter, NULL, await_completion_event, channel), 0);

	fault("remove -d mlx5_1");
	pthread_join(waiter, &result);
	assert_ptr_equal(result, channel);
	assert_true(is_readable(events->fd, PATIENCE_MS));
	assert_int_equal(rdma_get_cm_event(events, &event), 0);
	assert_int_equal(event->event, RDMA_CM_EVENT_DEVICE_REMOVAL);
	rdma_ack_cm_event(event);
	assert_int_equal(ibv_destroy_comp_channel(channel), 0);
	assert_int_equal(rdma_destroy_id(id), 0);
	rdma_destroy_event_channel(events);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scene_test(an_idle_qp_is_failed_and_flushed),
		scene_test(a_qp_fails_at_its_nth_message),
		scene_test(a_passive_qp_fails_at_its_nth_message),
		cmocka_unit_test_setup_teardown(a_stopped_process_is_reported_and_catches_up,
						scene_apart, scene_close),
		cmocka_unit_test_setup_teardown(a_stopped_peer_costs_no_retries_behind_a_loss,
						scene_apart, scene_close),
		scene_test(invalidated_pages_fault_again),
		scene_test(a_link_that_stays_down_exceeds_the_retries),
		scene_test(traffic_outlives_a_short_outage),
		cmocka_unit_test_setup_teardown(what_is_on_its_way_outruns_an_outage, scene_apart,
						scene_close),
		cmocka_unit_test_setup_teardown(no_nak_crosses_a_dead_link, scene_apart,
						scene_close),
		scene_test(a_removed_device_completes_nothing_more),
		/* Last, because librdmacm keeps its devices open. */
		cmocka_unit_test(removal_ends_waits_and_connections),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
