#include "faults/scene.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define SLOT 256
#define RETRY_FOR_EVER 7

struct order {
	far_action *action;
	uint64_t argument;
};

struct terms {
	enum ibv_qp_type type;
	uint8_t timeout, rnr_retries;
};

static const char *const counters[] = {
	"out_of_sequence",
	"packet_seq_err",
	"implied_nak_seq_err",
	"local_ack_timeout_err",
	"duplicate_request",
	"req_transport_retries_exceeded",
	"out_of_buffer",
	"rnr_nak_retry_err",
	"req_rnr_retries_exceeded",
	"req_remote_access_errors",
	"resp_remote_access_errors",
	"req_cqe_flush_error",
	"resp_cqe_flush_error",
	"rx_atomic_requests",
	"port_xmit_packets",
	"port_rcv_packets",
	"link_downed",
};

#define COUNTERS (sizeof(counters) / sizeof(*counters))

struct endpoint near;
struct contact far;
pid_t far_pid;

static struct endpoint far_end;
static struct terms terms;
static uint64_t at_start[2][COUNTERS];
static bool apart;
static int sockets[2];

uint64_t shell(int status, const char *format, ...)
{
	char command[256], output[4096] = "";
	va_list arguments;
	FILE *pipe;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	pipe = popen(command, "r");
	assert_non_null(pipe);
	output[fread(output, 1, sizeof(output) - 1, pipe)] = '\0';
	assert_int_equal(pclose(pipe), W_EXITCODE(status, 0));
	return strtoull(output, NULL, 10);
}

uint64_t times_fired(uint64_t id)
{
	return fault("list | awk '$1 == %" PRIu64 " { print $2; found = 1 } END { exit !found }'",
		     id);
}

uint64_t rise(enum side side, const char *counter)
{
	size_t i = 0;

	while (strcmp(counters[i], counter) != 0)
		assert_true(++i < COUNTERS);
	return port_counter(side, counter) - at_start[side][i];
}

int scene_together(void **state)
{
	for (enum side side = NEAR; side <= FAR; side++) {
		for (size_t i = 0; i < COUNTERS; i++)
			at_start[side][i] = port_counter(side, counters[i]);
	}
	apart = false;
	near.context = NULL;
	return 0;
}

int scene_apart(void **state)
{
	scene_together(state);
	apart = true;
	return 0;
}

static void obey(void *unused)
{
	struct order order;

	close(sockets[NEAR]);
	while (read(sockets[FAR], &order, sizeof(order)) == sizeof(order)) {
		uint64_t result = order.action(&far_end, order.argument);

		assert_int_equal(write(sockets[FAR], &result, sizeof(result)), sizeof(result));
	}
}

uint64_t at_far(far_action *action, uint64_t argument)
{
	const struct order order = { action, argument };
	uint64_t result;

	if (!apart)
		return action(&far_end, argument);
	assert_int_equal(send(sockets[NEAR], &order, sizeof(order), MSG_NOSIGNAL), sizeof(order));
	assert_true(is_readable(sockets[NEAR], 3 * PATIENCE_MS));
	assert_int_equal(read(sockets[NEAR], &result, sizeof(result)), sizeof(result));
	return result;
}

static uint64_t open_end(struct endpoint *endpoint, uint64_t side)
{
	endpoint_open(endpoint, side);
	endpoint_add_qp(endpoint, terms.type);
	return endpoint->qp->qp_num;
}

/* The two devices' addresses differ only in the last byte, which is 1 or 2. */
static uint64_t connect_end(struct endpoint *endpoint, uint64_t peer_number)
{
	union ibv_gid peer = endpoint->gid;
	struct ibv_qp_attr attr;

	peer.raw[15] ^= 3;
	attr = connection_to(&peer, peer_number);
	attr.timeout = terms.timeout;
	attr.rnr_retry = terms.rnr_retries;
	qp_start(endpoint->qp, attr);
	endpoint->peer_number = peer_number;
	if (terms.type == IBV_QPT_UD)
		endpoint->ah = ibv_create_ah(endpoint->pd, &attr.ah_attr);
	return endpoint->mr->rkey;
}

static uint64_t buffer_address(struct endpoint *endpoint, uint64_t unused)
{
	return (uintptr_t)endpoint->buffer;
}

static uint64_t close_end(struct endpoint *endpoint, uint64_t unused)
{
	endpoint_close(endpoint);
	return 0;
}

static void open_on(struct terms chosen)
{
	terms = chosen;
	far_pid = getpid();
	if (apart) {
		assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets), 0);
		far_pid = start_child(obey, NULL);
		close(sockets[FAR]);
	}
	open_end(&near, NEAR);
	far.qp_number = at_far(open_end, FAR);
	far.rkey = at_far(connect_end, near.qp->qp_num);
	far.address = at_far(buffer_address, 0);
	connect_end(&near, far.qp_number);
}

void scene_open(enum ibv_qp_type type, uint8_t timeout)
{
	open_on((struct terms){ type, timeout, RETRY_FOR_EVER });
}

void scene_open_with_rnr_retries(uint8_t retries)
{
	open_on((struct terms){ IBV_QPT_RC, TIMEOUT_LONG, retries });
}

int scene_close(void **state)
{
	if (near.context) {
		endpoint_close(&near);
		at_far(close_end, 0);
	}
	if (near.context && apart) {
		close(sockets[NEAR]);
		expect_child_success(far_pid);
	}
	fault("clear");
	return 0;
}

uint64_t post_receives(struct endpoint *endpoint, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		post_receive(endpoint, i * SLOT, SLOT);
	return 0;
}

uint64_t receive_number(struct endpoint *endpoint, uint64_t unused)
{
	size_t header = terms.type == IBV_QPT_UD ? GRH_SIZE : 0;
	struct ibv_wc completion = expect_completion(endpoint->cq, IBV_WC_SUCCESS);
	uint32_t number;

	assert_int_equal(completion.byte_len, header + sizeof(number));
	memcpy(&number, endpoint->buffer + completion.wr_id + header, sizeof(number));
	return number;
}

uint64_t expect_failed_receive(struct endpoint *endpoint, uint64_t status)
{
	expect_completion(endpoint->cq, status);
	return 0;
}

uint64_t expect_qp_failure(struct endpoint *endpoint, uint64_t event)
{
	assert_ptr_equal(expect_event(endpoint->context, event).element.qp, endpoint->qp);
	assert_int_equal(qp_state(endpoint->qp), IBV_QPS_ERR);
	return 0;
}

uint64_t expect_device_event(struct endpoint *endpoint, uint64_t event)
{
	assert_true(is_readable(endpoint->context->async_fd, 0));
	expect_event(endpoint->context, event);
	return 0;
}

uint64_t expect_nothing(struct endpoint *endpoint, uint64_t unused)
{
	expect_no_completion(endpoint->cq);
	assert_false(is_readable(endpoint->context->async_fd, 0));
	return 0;
}

void send_numbers(uint32_t first, uint32_t count)
{
	for (uint32_t number = first; number < first + count; number++) {
		memcpy(near.buffer + (size_t)number * SLOT, &number, sizeof(number));
		post_send(&near, (size_t)number * SLOT, sizeof(number));
	}
}

void expect_sent(uint32_t count)
{
	while (count--)
		expect_completion(near.cq, IBV_WC_SUCCESS);
}

void expect_received(uint32_t first, uint32_t count)
{
	for (uint32_t number = first; number < first + count; number++)
		assert_int_equal(at_far(receive_number, 0), number);
}
