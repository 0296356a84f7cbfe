/* Frames of raw packet QPs that are dropped or delayed, and reads of counters that fail. */
#include <unistd.h>

#include "faults/scene.h"
#include "support/flows.h"

static struct endpoint sender, receiver;
static struct meter leaving, arriving;

static int open_link(void **state)
{
	raw_start(&sender, 0, 0);
	raw_start(&receiver, 1, 8);
	leaving = add_meter(sender.qp,
			    (struct plan){ .flags = EGRESS, .specs = { spec_ethernet(NULL) } });
	arriving = add_meter(receiver.qp, (struct plan){ .specs = { spec_ethernet(NULL) } });
	return 0;
}

static int close_link(void **state)
{
	remove_meter(leaving);
	remove_meter(arriving);
	pair_close(&sender, &receiver);
	fault("clear");
	return 0;
}

static void a_dropped_frame_leaves_and_does_not_arrive(void **state)
{
	fault("drop --nth 2 --qp %u", sender.qp->qp_num);
	for (uint16_t port = 1; port <= 3; port++)
		raw_send(&sender, udp_to(port), 0);
	expect_frame(&receiver, udp_to(1));
	expect_frame(&receiver, udp_to(3));
	expect_no_frame(&receiver);
	assert_int_equal(meter_packets(leaving), 3);
	assert_int_equal(meter_packets(arriving), 2);
}

static void a_late_frame_is_counted_late(void **state)
{
	const struct packet packet = udp_to(1);

	fault("delay 100s");
	memcpy(sender.buffer, packet.bytes, packet.length);
	post_send(&sender, 0, packet.length);
	post_send(&sender, 0, packet.length);
	expect_no_frame(&receiver);
	assert_int_equal(meter_packets(arriving), 0);
	fault("clear");
	expect_frame(&receiver, packet);
	expect_frame(&receiver, packet);
	expect_completion(sender.cq, IBV_WC_SUCCESS);
	assert_int_equal(meter_packets(arriving), 2);
}

static void a_raw_qp_fails_at_its_nth_frame(void **state)
{
	fault("qp-error --nth 2");
	raw_send(&sender, udp_to(1), 0);
	post_send(&sender, SEND_OFFSET, UDP_TO_SIZE);
	expect_completion(sender.cq, IBV_WC_WR_FLUSH_ERR);
	expect_qp_failure(&sender, IBV_EVENT_QP_FATAL);
	assert_int_equal(meter_packets(arriving), 1);
}

static void a_failed_read_loses_no_count(void **state)
{
	uint64_t id = fault("counters-error --nth 2 --count 2 -d mlx5_1 --pid %d", getpid());
	uint64_t values[2] = { 7, 7 };

	assert_int_equal(meter_packets(arriving), 0);
	raw_send(&sender, udp_to(1), 0);
	assert_int_equal(meter_packets(leaving), 1);
	assert_int_equal(ibv_read_counters(arriving.counters, values, 2, 0), EIO);
	assert_int_equal(ibv_read_counters(arriving.counters, values, 2,
					   IBV_READ_COUNTERS_ATTR_PREFER_CACHED),
			 EIO);
	assert_int_equal(values[0], 7);
	assert_int_equal(meter_packets(arriving), 1);
	assert_int_equal(times_fired(id), 2);
	assert_false(is_readable(receiver.context->async_fd, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_dropped_frame_leaves_and_does_not_arrive,
						open_link, close_link),
		cmocka_unit_test_setup_teardown(a_late_frame_is_counted_late, open_link,
						close_link),
		cmocka_unit_test_setup_teardown(a_raw_qp_fails_at_its_nth_frame, open_link,
						close_link),
		cmocka_unit_test_setup_teardown(a_failed_read_loses_no_count, open_link,
						close_link),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
