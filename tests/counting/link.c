/* Two devices: mlx5_0 to count on, and a raw packet QP on mlx5_1 that sends to it. */
#include "link.h"

#include <rtally.h>

#include "support/unit.h"

#define DST_PORT_OFFSET 36

struct ibv_context *device;
static struct ibv_qp *sender;

int link_up(void **state)
{
	struct ibv_context *peer;

	assert_int_equal(rtally_device_open("mlx5_0", &device), 0);
	assert_int_equal(rtally_device_open("mlx5_1", &peer), 0);

	struct ibv_cq *cq = ibv_create_cq(peer, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 1, .max_send_sge = 1, .max_inline_data = UDP_FRAME_SIZE },
		.sq_sig_all = 1,
	};

	sender = ibv_create_qp(ibv_alloc_pd(peer), &init);
	assert_non_null(sender);
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
		struct ibv_qp_attr attr = { .qp_state = next, .port_num = 1 };
		int mask = IBV_QP_STATE | (next == IBV_QPS_INIT ? IBV_QP_PORT : 0);

		assert_int_equal(ibv_modify_qp(sender, &attr, mask), 0);
	}
	return 0;
}

int link_down(void **state)
{
	struct ibv_qp parts = *sender;

	assert_int_equal(ibv_destroy_qp(sender), 0);
	assert_int_equal(ibv_destroy_cq(parts.send_cq), 0);
	assert_int_equal(ibv_dealloc_pd(parts.pd), 0);
	rtally_device_close(parts.context);
	rtally_device_close(device);
	return 0;
}

void send_udp(uint16_t dst_port, unsigned int count)
{
	uint8_t frame[UDP_FRAME_SIZE] = {
		[0] = 3,
		[6] = 2,
		[12] = 8,
		[14] = 0x45,
		[17] = UDP_FRAME_SIZE - 14,
		[23] = 17,
		[DST_PORT_OFFSET] = dst_port >> 8,
		[DST_PORT_OFFSET + 1] = dst_port & 0xff,
	};
	struct ibv_sge sge = { .addr = (uintptr_t)frame, .length = sizeof(frame) };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE
	};

	while (count--) {
		struct ibv_wc wc;

		assert_int_equal(ibv_post_send(sender, &wr, &bad), 0);
		while (ibv_poll_cq(sender->send_cq, 1, &wc) == 0)
			;
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
	}
}
