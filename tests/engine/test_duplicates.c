/* Another kind of requester may repeat a burst as it was, and lose its AckReq each time. */
#include "engine/node.h"
#include "engine/scripted_link.h"
#include "support/scratch_fabric.h"

#define MTU 256

static struct node node,
	peer = { .gid.raw = { [10] = 0xff, 0xff, 192, 0, 2, 2 }, .qp.number = FIRST_QP_NUMBER };
static struct scripted_link gateway;

/* Gives the number of responses so far. */
static uint64_t arrive(enum operation operation, uint32_t psn)
{
	static const uint8_t payload[MTU];
	const struct packet packet = {
		.opcode = TRANSPORT_RC | (unsigned int)operation,
		.mtu = IBV_MTU_256,
		.dest_qp = node.qp.number,
		.psn = psn,
		.source_qp = peer.qp.number,
		.length = MTU,
	};

	node_receive(&node, &gateway.link, &packet, payload);
	return node.qp.record->stats[STAT_UNICAST_XMIT_PACKETS];
}

static void the_newest_duplicate_is_acknowledged_unasked(void **state)
{
	uint64_t random = 1;

	scripted_link_init(&gateway, &gateway, &(struct link_script){ 0 }, &random);
	node_open(&node, 1, 4096, &gateway.link);
	node_connect(&node, &peer, (struct ibv_qp_attr){ .path_mtu = IBV_MTU_256 });
	node_post_receive(&node, node_segment(&node, 0, 4096));

	assert_int_equal(arrive(OP_SEND_FIRST, 0), 0);
	assert_int_equal(arrive(OP_SEND_MIDDLE, 1), 0);
	assert_int_equal(arrive(OP_SEND_FIRST, 0), 0);
	assert_int_equal(arrive(OP_SEND_MIDDLE, 1), 1);

	scripted_link_clear(&gateway);
	node_close(&node);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_newest_duplicate_is_acknowledged_unasked),
	};

	return cmocka_run_group_tests(tests, scratch_fabric_open, scratch_fabric_close);
}
