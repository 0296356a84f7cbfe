/* An event channel as a descriptor: waiting on it, moving ids between two, and bad commands. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <unistd.h>

#include "rdma_cm/ids.h"

static void start_resolving(struct rdma_cm_id *id)
{
	assert_int_equal(rdma_resolve_addr(id, NULL, address(LOOPBACK, 1), PATIENCE_MS), 0);
}

static void readiness_follows_the_queue(void **state)
{
	struct rdma_cm_id *first = open_id(RDMA_PS_TCP), *second;
	struct rdma_event_channel *channel = first->channel;
	struct epoll_event watch = { .events = EPOLLIN | EPOLLET };
	int poller = epoll_create1(0);
	struct rdma_cm_event *event;

	assert_int_equal(rdma_create_id(channel, &second, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(epoll_ctl(poller, EPOLL_CTL_ADD, channel->fd, &watch), 0);
	assert_int_equal(fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
	assert_fails_with(rdma_get_cm_event(channel, &event), EAGAIN);
	assert_int_equal(epoll_wait(poller, &watch, 1, 0), 0);

	start_resolving(first);
	assert_int_equal(epoll_wait(poller, &watch, 1, 0), 1);
	start_resolving(second);
	assert_int_equal(epoll_wait(poller, &watch, 1, 0), 1);
	assert_ptr_equal(expect_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED, 0).event.id, first);
	assert_true(has_event(channel, 0));
	assert_int_equal(rdma_destroy_id(second), 0);
	assert_false(has_event(channel, 0));
	close(poller);
	close_id(first);
}

static void ignore(int signal)
{
}

static void a_signal_interrupts_a_wait(void **state)
{
	struct itimerval often = { { 0, 5000 }, { 0, 5000 } }, never = { 0 };
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct rdma_cm_event *event;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	assert_fails_with(rdma_get_cm_event(id->channel, &event), EINTR);
	setitimer(ITIMER_REAL, &never, NULL);
	close_id(id);
}

static void *wait_for_event(void *channel)
{
	struct rdma_cm_event *event = NULL;

	rdma_get_cm_event(channel, &event);
	return event;
}

static void a_waiting_thread_can_be_woken_or_cancelled(void **state)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP), *heir = open_id(RDMA_PS_TCP);
	pthread_t thread;
	void *result;

	assert_int_equal(pthread_create(&thread, NULL, wait_for_event, id->channel), 0);
	usleep(10000);
	start_resolving(id);
	pthread_join(thread, &result);
	assert_int_equal(rdma_ack_cm_event(result), 0);

	assert_int_equal(pthread_create(&thread, NULL, wait_for_event, id->channel), 0);
	usleep(10000);
	pthread_cancel(thread);
	pthread_join(thread, &result);
	assert_ptr_equal(result, PTHREAD_CANCELED);

	/* Closing the channel still destroys its ids, and so frees their ports. */
	rdma_destroy_event_channel(id->channel);
	assert_int_equal(rdma_bind_addr(heir, rdma_get_local_addr(id)), 0);
	close_id(heir);
}

static void an_id_migrates_with_its_events(void **state)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct rdma_event_channel *old = id->channel, *new = rdma_create_event_channel();

	start_resolving(id);
	assert_int_equal(rdma_migrate_id(id, new), 0);
	assert_false(has_event(old, 0));
	rdma_destroy_event_channel(old);
	expect_event(new, RDMA_CM_EVENT_ADDR_RESOLVED, 0);

	/* Without a channel, calls wait for their own events. */
	assert_int_equal(rdma_migrate_id(id, NULL), 0);
	rdma_destroy_event_channel(new);
	assert_int_equal(rdma_resolve_route(id, PATIENCE_MS), 0);
	assert_fails_with(rdma_connect(id, &(struct rdma_conn_param){ .qp_num = 1 }), ECONNREFUSED);
	assert_int_equal(rdma_destroy_id(id), 0);
}

static void bad_commands_are_refused(void **state)
{
	enum {
		DESTROY_ID = 1,
		GET_OPTION = 13,
		UNKNOWN = 1000
	};
	uint32_t reported;
	struct {
		uint32_t command;
		uint16_t in, out;
		uint64_t response;
		uint32_t id, reserved;
	} good = { DESTROY_ID, 16, 4, (uintptr_t)&reported, 0xabcdef, 0 }, bad;
	struct rdma_event_channel *channel = rdma_create_event_channel();

	assert_fails_with(write(channel->fd, &good, sizeof(good)), ENOENT);
	assert_fails_with(write(channel->fd, &good, sizeof(good) - 1), EINVAL);
	assert_fails_with(write(channel->fd, &good, 7), EINVAL);
	assert_fails_with(read(channel->fd, &bad, sizeof(bad)), EINVAL);
	bad = good, bad.command = UNKNOWN;
	assert_fails_with(write(channel->fd, &bad, sizeof(bad)), EINVAL);
	bad = good, bad.command = GET_OPTION;
	assert_fails_with(write(channel->fd, &bad, sizeof(bad)), ENOSYS);
	bad = good, bad.in = 8;
	assert_fails_with(write(channel->fd, &bad, sizeof(bad)), EINVAL);
	bad = good, bad.out = 3;
	assert_fails_with(write(channel->fd, &bad, sizeof(bad)), ENOSPC);
	bad = good, bad.response = 0;
	assert_fails_with(write(channel->fd, &bad, sizeof(bad)), EFAULT);
	rdma_destroy_event_channel(channel);
}

static void a_child_cannot_disturb_its_parents_ids(void **state)
{
	struct connection made = establish_connection();
	pid_t child = fork();

	if (!child) {
		bool refused = rdma_disconnect(made.client) && errno == EIO;

		rdma_destroy_event_channel(made.client->channel);
		_exit(!refused || !rdma_create_event_channel());
	}
	expect_child_success(child);
	assert_false(has_event(made.server->channel, 0));
	assert_int_equal(rdma_disconnect(made.client), 0);
	expect_event(made.server->channel, RDMA_CM_EVENT_DISCONNECTED, 0);
	close_connection(&made);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(readiness_follows_the_queue),
		cmocka_unit_test(a_signal_interrupts_a_wait),
		cmocka_unit_test(a_waiting_thread_can_be_woken_or_cancelled),
		cmocka_unit_test(an_id_migrates_with_its_events),
		cmocka_unit_test(bad_commands_are_refused),
		cmocka_unit_test(a_child_cannot_disturb_its_parents_ids),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
