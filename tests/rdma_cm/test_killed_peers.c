/* What the other side sees when a process is killed at each step of a connection. */
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rdma_cm/ids.h"

#define BY_CONSUMER 28

static struct rdma_conn_param terms = { .qp_num = 1 };

/* This program again, as a peer that connects to `port` and does what `role` says. */
static pid_t start_peer(const char *role, uint16_t port)
{
	char number[8];
	char *arguments[] = { "peer", (char *)role, number, NULL };
	pid_t peer;

	snprintf(number, sizeof(number), "%u", port);
	assert_int_equal(posix_spawn(&peer, "/proc/self/exe", NULL, NULL, arguments, environ), 0);
	return peer;
}

static void be_peer(const char *role, uint16_t port)
{
	uint16_t own_port = port_of(open_listener(RDMA_PS_TCP, LOOPBACK));
	struct rdma_conn_param telling = terms_with(&own_port, sizeof(own_port));

	alarm(60);
	for (;;) {
		struct rdma_cm_id *id = open_route(RDMA_PS_TCP, LOOPBACK, port);

		assert_int_equal(rdma_connect(id, &telling), 0);
		if (strcmp(role, "request") == 0)
			pause();
		expect_event(id->channel, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
		assert_int_equal(rdma_establish(id), 0);
		if (strcmp(role, "establish") == 0)
			pause();
		close_id(id);
	}
}

static struct rdma_cm_id *accept_peer(struct rdma_cm_id *listener, uint16_t *its_port)
{
	struct seen seen = expect_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

	memcpy(its_port, seen.data, sizeof(*its_port));
	assert_int_equal(rdma_accept(seen.event.id, &terms), 0);
	return seen.event.id;
}

static void before_it_is_established_the_peer_rejects(void **state)
{
	struct connection made = { .listener = open_listener(RDMA_PS_TCP, LOOPBACK) };
	pid_t peer = start_peer("request", port_of(made.listener));
	uint16_t its_port;

	made.server = accept_peer(made.listener, &its_port);
	made.client = open_route(RDMA_PS_TCP, LOOPBACK, its_port);
	assert_int_equal(rdma_connect(made.client, &terms), 0);
	kill_child(peer);
	expect_event(made.server->channel, RDMA_CM_EVENT_REJECTED, BY_CONSUMER);
	expect_event(made.client->channel, RDMA_CM_EVENT_REJECTED, BY_CONSUMER);
	close_connection(&made);
}

static void afterwards_it_disconnects_and_frees_its_port(void **state)
{
	struct connection made = { .listener = open_listener(RDMA_PS_TCP, LOOPBACK) };
	pid_t peer = start_peer("establish", port_of(made.listener));
	uint16_t its_port;

	made.server = accept_peer(made.listener, &its_port);
	expect_event(made.server->channel, RDMA_CM_EVENT_ESTABLISHED, 0);
	made.client = open_id(RDMA_PS_TCP);
	assert_fails_with(rdma_bind_addr(made.client, address(LOOPBACK, its_port)), EADDRINUSE);
	kill_child(peer);
	expect_event(made.server->channel, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_int_equal(rdma_bind_addr(made.client, address(LOOPBACK, its_port)), 0);
	close_connection(&made);
}

/* Returns by how much the number of accepted connections changes. */
static int serve_one_event(struct rdma_event_channel *channel)
{
	struct rdma_cm_event *event;
	enum rdma_cm_event_type type;
	struct rdma_cm_id *id;

	assert_true(has_event(channel, PATIENCE_MS));
	assert_int_equal(rdma_get_cm_event(channel, &event), 0);
	type = event->event;
	id = event->id;
	rdma_ack_cm_event(event);
	if (type == RDMA_CM_EVENT_ESTABLISHED)
		return 0;
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST && !rdma_accept(id, &terms))
		return 1;
	rdma_destroy_id(id);
	return type == RDMA_CM_EVENT_CONNECT_REQUEST ? 0 : -1;
}

static void every_connection_ends_whenever_the_kill_falls(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, LOOPBACK);
	unsigned int seed = 1;

	for (int round = 0; round < 12; round++) {
		struct rdma_cm_id *prompt;
		pid_t peer = start_peer("churn", port_of(listener));
		int open = 0;

		for (int events = 1 + rand_r(&seed) % 30; events; events--)
			open += serve_one_event(listener->channel);
		usleep(rand_r(&seed) % 200);
		kill_child(peer);
		/* Binding looks for the dead, which spares the wait until they are noticed. */
		prompt = open_listener(RDMA_PS_TCP, LOOPBACK);
		while (open || has_event(listener->channel, 0))
			open += serve_one_event(listener->channel);
		close_id(prompt);
	}
	close_id(listener);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(before_it_is_established_the_peer_rejects),
		cmocka_unit_test(afterwards_it_disconnects_and_frees_its_port),
		cmocka_unit_test(every_connection_ends_whenever_the_kill_falls),
	};

	if (argc == 3)
		be_peer(argv[1], atoi(argv[2]));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
