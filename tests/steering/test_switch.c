/* Where a sent frame goes: egress flows, other devices, its own device and the wire. */
#include <infiniband/mlx5dv.h>
#include <string.h>

#include "nic/fabric/layout.h"
#include "support/flows.h"

static struct endpoint sender, neighbour, remote;
static struct meter own, beside, across;

static int open_endpoints(void **state)
{
	raw_start(&sender, 0, 0);
	raw_open(&neighbour, 0);
	raw_open(&remote, 1);
	own = add_meter(sender.qp, (struct plan){ .priority = 1 });
	beside = add_meter(neighbour.qp, (struct plan){ .priority = 2 });
	across = add_meter(remote.qp, (struct plan){ 0 });
	return 0;
}

static int close_endpoints(void **state)
{
	fabric->devices[0].link_up = fabric->devices[1].link_up = true;
	return ibv_close_device(sender.context) || ibv_close_device(neighbour.context) ||
	       ibv_close_device(remote.context);
}

static struct packet packet_to(const uint8_t *mac)
{
	return make_packet((struct headers){ .dst_mac = mac });
}

static void expect_reach(struct packet packet, bool to_own, bool to_neighbour, bool to_remote)
{
	uint64_t before[] = { meter_packets(own), meter_packets(beside), meter_packets(across) };

	raw_send(&sender, packet, 0);
	assert_int_equal(meter_packets(own), before[0] + to_own);
	assert_int_equal(meter_packets(beside), before[1] + to_neighbour);
	assert_int_equal(meter_packets(across), before[2] + to_remote);
}

static void frames_go_by_their_address(void **state)
{
	expect_reach(packet_to(fabric->devices[1].mac), false, false, true);
	expect_reach(packet_to(fabric->devices[0].mac), false, true, false);
	expect_reach(packet_to(multicast_mac), false, true, true);
	expect_reach(packet_to(NULL), false, true, true);
}

static void a_qp_can_ask_for_its_own_frames(void **state)
{
	struct mlx5dv_qp_init_attr loopback = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
		.create_flags = MLX5DV_QP_CREATE_TIR_ALLOW_SELF_LOOPBACK_UC,
	};
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.send_cq = sender.cq,
		.recv_cq = sender.cq,
		.cap = { 1, 1, 1, 1, 0 },
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = sender.pd,
	};
	struct ibv_qp *qp = mlx5dv_create_qp(sender.context, &attr, &loopback);

	assert_non_null(qp);
	own = add_meter(qp, (struct plan){ 0 });
	expect_reach(packet_to(fabric->devices[0].mac), true, false, false);
	expect_reach(packet_to(multicast_mac), false, true, true);

	assert_int_equal(ibv_close_device(neighbour.context), 0);
	raw_send(&sender, packet_to(NULL), 0);
	assert_int_equal(meter_packets(own), 2);
	raw_open(&neighbour, 0);
}

static void egress_flows_count_and_drop(void **state)
{
	struct meter allowed = add_meter(
		neighbour.qp, (struct plan){ .flags = EGRESS, .specs = { spec_udp(1, 0xffff) } });
	struct meter dropped =
		add_meter(neighbour.qp, (struct plan){ .flags = EGRESS,
						       .priority = 1,
						       .specs = { spec_udp(1, 1), spec_drop() } });

	expect_reach(udp_to(1), false, true, true);
	expect_reach(udp_to(2), false, true, true);
	expect_reach(udp_to(3), false, false, false);
	inject(0, udp_to(1));
	assert_int_equal(meter_bytes(allowed), UDP_TO_SIZE);
	assert_int_equal(meter_bytes(dropped), UDP_TO_SIZE);
}

static void nothing_crosses_a_link_that_is_down(void **state)
{
	const struct packet packet = packet_to(NULL);
	const struct frame frame = frame_of(&packet);

	fabric->devices[1].link_up = false;
	expect_reach(packet, false, true, false);
	assert_int_equal(nic_inject(1, &frame, 1, 0), ENETDOWN);
	fabric->devices[1].link_up = true;
	fabric->devices[0].link_up = false;
	expect_reach(packet, false, true, false);
}

static void take_tapped(void *context, unsigned int device, const struct frame *frame)
{
	unsigned int *taken = context;
	const struct packet expected = udp_to(++*taken);

	assert_int_equal(device, 0);
	assert_int_equal(frame->length, expected.length);
	assert_memory_equal(frame->data, expected.bytes, expected.length);
}

static void a_tap_gets_what_leaves_for_the_wire(void **state)
{
	unsigned int taken = 0;

	assert_int_equal(nic_tap_open(0), 0);
	raw_send(&sender, udp_to(1), 0);
	raw_send(&sender, packet_to(fabric->devices[1].mac), 0);
	inject(0, udp_to(9));
	raw_send(&sender, udp_to(2), 0);
	nic_tap_read(take_tapped, &taken, 1000000);
	assert_int_equal(taken, 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_endpoints, close_endpoints)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(frames_go_by_their_address),
		TEST(a_qp_can_ask_for_its_own_frames),
		TEST(egress_flows_count_and_drop),
		TEST(nothing_crosses_a_link_that_is_down),
		TEST(a_tap_gets_what_leaves_for_the_wire),
	};

	return cmocka_run_group_tests(tests, join_fabric, leave_fabric);
}
