/* A fabric that runs out of room while programs use it. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "nic/fabric/layout.h"
#include "support/flows.h"
#include "support/traffic.h"

static struct endpoint local;
static struct remote remote;

/* The blocks that were taken, each leading to the one before. */
static struct hoard {
	struct hoard *older;
	size_t size;
} * hoard;

static void hoard_blocks(size_t size)
{
	struct hoard *block;

	fabric_lock();
	while ((block = fabric_alloc(size))) {
		*block = (struct hoard){ hoard, size };
		hoard = block;
		fabric_commit();
	}
	fabric_unlock();
}

/* Fills the file system, and then what the fabric has in hand, in blocks of every size. */
static void fill_up(void)
{
	static const char zeroes[4096];
	int fd = open("ballast", O_WRONLY | O_CREAT, 0600);

	while (write(fd, zeroes, sizeof(zeroes)) > 0)
		continue;
	assert_int_equal(errno, ENOSPC);
	close(fd);
	for (size_t size = 1 << 20; size; size = size > 1024 ? size / 2 : size - sizeof(*hoard))
		hoard_blocks(size);
}

static void make_room(void)
{
	unlink("ballast");
	fabric_lock();
	while (hoard) {
		struct hoard *block = hoard;

		hoard = block->older;
		fabric_free(block, block->size);
		fabric_commit();
	}
	fabric_unlock();
}

static int tear_down(void **state)
{
	make_room();
	if (remote.pid) {
		kill_child(remote.pid);
		close(remote.socket);
		remote.pid = 0;
	}
	endpoint_close(&local);
	return 0;
}

static void receive_anything(struct endpoint *endpoint, const struct contact *parent, int socket)
{
	struct endpoint listener;

	raw_start(&listener, 1, QUEUE_DEPTH);
	add_flow(listener.qp, (struct plan){ .specs = { spec_udp(7, UINT16_MAX) } });
	post_receive(endpoint, 0, SLOT_SIZE);
	rendezvous(socket);
	pause();
}

static void start_receiver(struct endpoint *endpoint, enum ibv_qp_type type)
{
	endpoint_open(endpoint, 0);
	endpoint_add_qp(endpoint, type);
	remote.body = receive_anything;
	remote_start(&remote, endpoint);
	rendezvous(remote.socket);
}

/* The first message to a process needs a link, for which there is no room. */
static void test_a_message_that_cannot_leave_fails(void **state)
{
	start_receiver(&local, *(enum ibv_qp_type *)*state);
	fill_up();
	post_send(&local, 0, 64);
	expect_completion(local.cq, IBV_WC_GENERAL_ERR);
}

static void expect_frame_to_fail(const struct endpoint *sender)
{
	struct packet packet = udp_to(7);

	memcpy(sender->buffer, packet.bytes, packet.length);
	post_send(sender, 0, packet.length);
	expect_completion(sender->cq, IBV_WC_GENERAL_ERR);
}

static void test_a_frame_that_cannot_reach_its_queue_fails(void **state)
{
	struct packet packet = udp_to(7);
	struct frame frame = frame_of(&packet);
	struct endpoint sender;

	start_receiver(&local, IBV_QPT_RC);
	raw_start(&sender, 0, 0);
	raw_send(&sender, udp_to(8), 0);
	inject(1, udp_to(8));
	fill_up();
	expect_frame_to_fail(&sender);
	assert_int_equal(nic_inject(1, &frame, 1, 0), ENOMEM);
	endpoint_close(&sender);
}

static void test_a_frame_that_cannot_be_counted_fails(void **state)
{
	struct packet packet = udp_to(7);
	struct frame frame = frame_of(&packet);
	struct endpoint sender;
	struct meter meter;

	raw_open(&local, 0);
	raw_start(&sender, 1, 0);
	meter = add_meter(local.qp, (struct plan){ .specs = { spec_udp(7, UINT16_MAX) } });
	fill_up();
	expect_frame_to_fail(&sender);
	assert_int_equal(nic_inject(0, &frame, 1, 0), ENOMEM);
	assert_int_equal(meter_packets(meter), 0);

	make_room();
	inject(0, packet);
	assert_int_equal(meter_packets(meter), 1);
	remove_meter(meter);
	endpoint_close(&sender);
}

static void test_traffic_that_has_started_goes_on(void **state)
{
	start_receiver(&local, IBV_QPT_RC);
	transfer(&local, &remote.contact, IBV_WR_RDMA_WRITE, 1, IBV_WC_SUCCESS);
	fill_up();
	transfer(&local, &remote.contact, IBV_WR_RDMA_WRITE, BUFFER_SIZE, IBV_WC_SUCCESS);
	transfer(&local, &remote.contact, IBV_WR_RDMA_READ, BUFFER_SIZE, IBV_WC_SUCCESS);
}

static void test_objects_are_refused_until_there_is_room(void **state)
{
	struct ibv_qp_init_attr qp;

	raw_open(&local, 0);
	qp = default_qp(&local, IBV_QPT_RC);
	fill_up();
	assert_refused(ibv_open_device(local.context->device), ENOMEM);
	assert_refused(ibv_alloc_pd(local.context), ENOMEM);
	assert_refused(ibv_create_cq(local.context, 1, NULL, NULL, 0), ENOMEM);
	assert_refused(ibv_create_qp(local.pd, &qp), ENOMEM);
	assert_refused(ibv_create_srq(local.pd, &(struct ibv_srq_init_attr){ .attr = { 1, 1, 0 } }),
		       ENOMEM);
	assert_refused(ibv_reg_mr(local.pd, local.buffer, 1, 0), ENOMEM);
	assert_refused(try_flow(local.qp, (struct plan){ 0 }), ENOMEM);

	make_room();
	assert_int_equal(ibv_destroy_qp(ibv_create_qp(local.pd, &qp)), 0);
}

#define TEST(function) cmocka_unit_test_teardown(function, tear_down)
#define TEST_ON(type, function)                                                                    \
	{                                                                                          \
#function " on " #type, function, NULL, tear_down, &(enum ibv_qp_type)             \
		{                                                                                  \
			IBV_QPT_##type                                                             \
		}                                                                                  \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_frame_that_cannot_be_counted_fails),
		TEST_ON(RC, test_a_message_that_cannot_leave_fails),
		TEST_ON(UC, test_a_message_that_cannot_leave_fails),
		TEST_ON(UD, test_a_message_that_cannot_leave_fails),
		TEST(test_a_frame_that_cannot_reach_its_queue_fails),
		TEST(test_traffic_that_has_started_goes_on),
		TEST(test_objects_are_refused_until_there_is_room),
	};

	return cmocka_run_group_tests(tests, join_fabric, leave_fabric);
}
