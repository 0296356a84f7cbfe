/* Each XRC packet names an SRQ, and a peer on the wire is free to name another in mid-message. */
#include "engine/node.h"
#include "engine/scripted_link.h"
#include "nic/engine/qp_commands.h"
#include "support/scratch_fabric.h"

#define MTU 256
#define OWN_SRQ 1
#define OTHER_SRQ 2

static struct node node,
	peer = { .gid.raw = { [10] = 0xff, 0xff, 192, 0, 2, 2 }, .qp.number = FIRST_QP_NUMBER };
static struct scripted_link gateway;
static enum ibv_event_type last_event;

static void note_event(void *object, enum ibv_event_type event)
{
	last_event = event;
}

static void arrive(enum operation operation, uint32_t psn, uint32_t srq)
{
	static const uint8_t payload[MTU] = { 1 };
	const struct packet packet = {
		.opcode = TRANSPORT_XRC | (unsigned int)operation,
		.mtu = IBV_MTU_256,
		.dest_qp = node.qp.number,
		.psn = psn,
		.source_qp = peer.qp.number,
		.length = MTU,
		.xrc_srq = srq,
	};

	node_receive(&node, &gateway.link, &packet, payload);
}

static void a_send_cannot_change_its_srq(void **state)
{
	const struct completion *completion;
	uint64_t random = 1;

	scripted_link_init(&gateway, &gateway, &(struct link_script){ 0 }, &random);
	node_open(&node, 1, 4096, &gateway.link);
	engine_qp_remove(&node.qp);
	node.qp.record->type = IBV_QPT_XRC_RECV;
	node.qp.events.raise = note_event;
	assert_int_equal(engine_qp_add(&node.engine, &node.qp), 0);
	node_connect(&node, &peer, (struct ibv_qp_attr){ .path_mtu = IBV_MTU_256 });

	/* One queue serves under both numbers, since only the numbers matter. */
	node.rq.xrc_domain = node.qp.domain;
	node.rq.cq = &node.cq;
	for (node.rq.number = OWN_SRQ; node.rq.number <= OTHER_SRQ; node.rq.number++)
		assert_int_equal(xrc_queue_add(&node.engine, &node.rq), 0);
	for (int i = 0; i < 2; i++)
		node_post_receive(&node, node_segment(&node, 0, 2 * MTU));

	arrive(OP_SEND_FIRST, 0, OWN_SRQ);
	arrive(OP_SEND_LAST, 1, OWN_SRQ);
	completion = node_poll(&node);
	assert_non_null(completion);
	assert_int_equal(completion->status, IBV_WC_SUCCESS);

	arrive(OP_SEND_FIRST, 2, OWN_SRQ);
	arrive(OP_SEND_LAST, 3, OTHER_SRQ);
	completion = node_poll(&node);
	assert_non_null(completion);
	assert_int_equal(completion->status, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(last_event, IBV_EVENT_QP_REQ_ERR);

	for (node.rq.number = OWN_SRQ; node.rq.number <= OTHER_SRQ; node.rq.number++)
		xrc_queue_remove(&node.engine, &node.rq);
	scripted_link_clear(&gateway);
	node_close(&node);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_send_cannot_change_its_srq),
	};

	return cmocka_run_group_tests(tests, scratch_fabric_open, scratch_fabric_close);
}
