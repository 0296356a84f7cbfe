/*
 * The bytes of a QP's work queues. It is connected to itself, and its one region starts at
 * address 0. Words that stand for the keys are replaced, so that requests get past those checks.
 */
#include <endian.h>
#include <infiniband/mlx5dv.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/harness.h"
#include "nic/util/macros.h"
#include "support/traffic.h"

#define REGION_SIZE 70000
#define REGION_KEY 0x4b4b4b4b
#define WINDOW_KEY 0x57575757
#define OWN_QP 0x515151
#define EXTENDED_AV 0x80000000

enum {
	SEND_DOORBELL = 1,
	RECEIVE_DOORBELL = 0
};

static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_RAW_PACKET };

static struct endpoint endpoint;
static struct ibv_mr *region;
static struct ibv_mw *window;
static struct mlx5dv_qp queues;

static void open_qp(enum ibv_qp_type type)
{
	struct mlx5dv_obj object = { .qp.out = &queues };
	struct ibv_qp_attr attr;

	/* An overrun breaks a CQ for good. */
	require(ibv_destroy_cq(endpoint.cq) == 0);
	endpoint.cq = ibv_create_cq(endpoint.context, QUEUE_DEPTH, NULL, NULL, 0);
	endpoint_add_qp(&endpoint, type);
	attr = connection_to(&endpoint.gid, endpoint.qp->qp_num);
	attr.rnr_retry = 0;
	qp_start(endpoint.qp, attr);
	window = ibv_alloc_mw(endpoint.pd, IBV_MW_TYPE_2);
	object.qp.in = endpoint.qp;
	require(window && mlx5dv_init_obj(&object, MLX5DV_OBJ_QP) == 0);
}

static void close_qp(void)
{
	struct ibv_wc completions[QUEUE_DEPTH];

	while (ibv_poll_cq(endpoint.cq, QUEUE_DEPTH, completions) > 0)
		;
	require(ibv_destroy_qp(endpoint.qp) == 0 && ibv_dealloc_mw(window) == 0);
}

static struct ibv_send_wr sample_request(enum ibv_wr_opcode opcode, struct ibv_sge *parts,
					 struct ibv_ah *ah)
{
	static struct ibv_mr stand_in;
	const struct contact remote = { .rkey = REGION_KEY };
	bool atomic = opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	struct ibv_send_wr request = request_for(opcode, parts, atomic ? 1 : 2, &remote, 64);

	if (endpoint.qp->qp_type == IBV_QPT_UD)
		request.wr.ud = (__typeof__(request.wr.ud)){ ah, OWN_QP, QKEY };
	if (opcode == IBV_WR_LOCAL_INV || opcode == IBV_WR_SEND_WITH_INV)
		request.invalidate_rkey = WINDOW_KEY;
	if (opcode == IBV_WR_BIND_MW) {
		stand_in = *region;
		stand_in.lkey = REGION_KEY;
		request.bind_mw = (__typeof__(request.bind_mw)){
			window, window->rkey, { &stand_in, 0, 4096, REMOTE_ACCESS }
		};
	}
	return request;
}

/* libmlx5 writes the seeds. It refuses what does not suit a type of QP. */
static void add_seed(uint8_t type, enum ibv_wr_opcode opcode, struct ibv_ah *ah)
{
	struct ibv_sge parts[] = { { 0, 8, REGION_KEY }, { 4096, 40, REGION_KEY } };
	struct ibv_recv_wr receive = { .sg_list = &(struct ibv_sge){ 0, 9000, REGION_KEY },
				       .num_sge = 1 };
	struct ibv_send_wr request, *bad;
	struct ibv_recv_wr *bad_receive;

	open_qp(types[type]);
	request = sample_request(opcode, parts, ah);
	/* libmlx5 copies the start of a raw frame, and so needs true addresses. */
	if (types[type] == IBV_QPT_RAW_PACKET) {
		request.send_flags |= IBV_SEND_INLINE;
		parts[0] = parts[1] = buffer_part(&endpoint, 0, 30);
	}
	require(ibv_post_recv(endpoint.qp, &receive, &bad_receive) == 0);
	if (ibv_post_send(endpoint.qp, &request, &bad) == 0) {
		struct mlx5_wqe_ctrl_seg *control = queues.sq.buf;

		if (opcode == IBV_WR_BIND_MW)
			control->imm = WINDOW_KEY;
		seed_put_byte(type);
		seed_put_chunk(queues.rq.buf, queues.rq.stride);
		seed_put_chunk(control,
			       (size_t)be32toh(queues.dbrec[SEND_DOORBELL]) * MLX5_SEND_WQE_BB);
		seed_end();
	}
	close_qp();
}

void fuzz_start(void)
{
	struct ibv_ah_attr address;
	struct ibv_ah *ah;

	endpoint_open(&endpoint, 0);
	require(ibv_dereg_mr(endpoint.mr) == 0);
	endpoint.mr = region =
		ibv_reg_mr_iova(endpoint.pd, valloc(REGION_SIZE), REGION_SIZE, 0, ALL_ACCESS);
	address = address_of(&endpoint.gid);
	ah = ibv_create_ah(endpoint.pd, &address);
	require(region && ah);
	for (size_t type = 0; type < ARRAY_SIZE(types); type++) {
		for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_SEND_WITH_INV; opcode++)
			add_seed(type, opcode, ah);
	}
	require(ibv_destroy_ah(ah) == 0);
}

/* Fills a ring from its start, and returns how many entries that took. */
static uint32_t fill(struct bytes given, __be32 *words, uint32_t entries, uint32_t stride)
{
	size_t size = MIN(given.size, (size_t)entries * stride);

	memcpy(words, given.data, size);
	for (size_t i = 0; i < size / sizeof(*words); i++) {
		if (words[i] == REGION_KEY)
			words[i] = htobe32(region->lkey);
		else if (words[i] == WINDOW_KEY)
			words[i] = htobe32(window->rkey);
		else if (words[i] == htobe32(EXTENDED_AV | OWN_QP))
			words[i] = htobe32(EXTENDED_AV | endpoint.qp->qp_num);
	}
	return howmany(size, stride);
}

/* A last byte makes the doorbell claim more than was written, or than the ring holds. */
void fuzz_one(struct bytes input)
{
	uint32_t receives, sends;
	struct ibv_send_wr *bad;

	open_qp(types[take_byte(&input) % ARRAY_SIZE(types)]);
	receives = fill(take_chunk(&input), queues.rq.buf, queues.rq.wqe_cnt, queues.rq.stride);
	sends = fill(take_chunk(&input), queues.sq.buf, queues.sq.wqe_cnt, queues.sq.stride);
	sends += 3 * take_byte(&input);
	__atomic_store_n(&queues.dbrec[RECEIVE_DOORBELL], htobe32(receives), __ATOMIC_RELEASE);
	__atomic_store_n(&queues.dbrec[SEND_DOORBELL], htobe32(sends), __ATOMIC_RELEASE);
	/* Posting nothing makes the NIC look at once. */
	ibv_post_send(endpoint.qp, NULL, &bad);
	close_qp();
}
