/* A signal handler forks, wherever in a verb it has interrupted its thread. */
#include <linux/rtnetlink.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "support/endpoint.h"

/* So many that a stall of a second in each would outlast the child that makes them. */
#define FORKS 100

struct activity {
	void (*interrupted)(void);
	void (*beside)(void); /* in another thread, or NULL */
};

static struct endpoint a, b;
static pthread_t worker;
static atomic_uint forks, failures, rounds;

static void fork_and_wait(int number)
{
	int saved_errno = errno, status = -1;
	pid_t child = fork();

	if (child == 0)
		_exit(0);
	failures += child < 0 || waitpid(child, &status, 0) != child || status;
	forks++;
	errno = saved_errno;
}

/* Each signal finds the worker back at its work. */
static void *send_signals(void *unused)
{
	for (unsigned int sent = 0; sent < FORKS; sent++) {
		unsigned int seen = rounds;

		while (rounds == seen)
			usleep(100);
		pthread_kill(worker, SIGUSR1);
		while (forks == sent)
			usleep(100);
	}
	while (rounds)
		usleep(100);
	return NULL;
}

static void *work_beside(void *argument)
{
	const struct activity *activity = argument;

	while (activity->beside && forks < FORKS)
		activity->beside();
	while (forks < FORKS)
		usleep(1000);
	return NULL;
}

static void post_and_poll(void)
{
	expect_delivery(&a, &b);
}

static void query(void)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(a.qp, &attr, IBV_QP_STATE, &init), 0);
}

static void read_route_socket(void)
{
	static int fd = -1;
	char reply[64];

	if (fd < 0)
		fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, NETLINK_ROUTE);
	assert_fails_with(recv(fd, reply, sizeof(reply), 0), EAGAIN);
}

static void work_under_signals(void *argument)
{
	const struct activity *activity = argument;
	pthread_t sender, neighbour;

	pair_open(&a, &b, IBV_QPT_RC);
	worker = pthread_self();
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = fork_and_wait }, NULL);
	/* The first round may allocate, and libc cannot fork from within its allocator. */
	activity->interrupted();
	neighbour = start_thread(work_beside, argument);
	sender = start_thread(send_signals, NULL);
	while (forks < FORKS) {
		activity->interrupted();
		rounds++;
	}
	rounds = 0;
	pthread_join(sender, NULL);
	pthread_join(neighbour, NULL);
	assert_int_equal(failures, 0);
	expect_delivery(&a, &b);
	pair_close(&a, &b);
}

static void expect_forks(void (*interrupted)(void), void (*beside)(void))
{
	struct activity activity = { interrupted, beside };

	expect_child_success(start_child(work_under_signals, &activity));
}

static void in_a_post_or_a_poll(void **state)
{
	expect_forks(post_and_poll, NULL);
}

static void in_a_command(void **state)
{
	expect_forks(query, NULL);
}

static void while_another_thread_waits_for_the_interrupted_one(void **state)
{
	expect_forks(post_and_poll, query);
}

static void in_a_route_socket(void **state)
{
	expect_forks(read_route_socket, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(in_a_post_or_a_poll),
		cmocka_unit_test(in_a_command),
		cmocka_unit_test(while_another_thread_waits_for_the_interrupted_one),
		cmocka_unit_test(in_a_route_socket),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
