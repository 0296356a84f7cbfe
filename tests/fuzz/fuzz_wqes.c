/*
 * The bytes of a QP's work queues, of which the receiving one may be shared. It is connected to
 * itself, or to an XRC target, and its one region starts at address 0. Words that stand for keys
 * and numbers are replaced, so that requests get past those checks.
 */
#include <endian.h>
#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/harness.h"
#include "nic/util/macros.h"
#include "support/flows.h"
#include "support/traffic.h"

#define REGION_SIZE 70000
#define SEED_RECEIVES 2
#define REGION_KEY 0x4b4b4b4b
#define WINDOW_KEY 0x57575757
#define OWN_QP 0x515151
#define OWN_SRQ 0x535353
#define EXTENDED_AV 0x80000000

static const struct kind {
	enum ibv_qp_type type;
	bool shared;
} kinds[] = {
	{ IBV_QPT_RC, false },	    { IBV_QPT_UC, false },	   { IBV_QPT_UD, false },
	{ IBV_QPT_RC, true },	    { IBV_QPT_UC, true },	   { IBV_QPT_UD, true },
	{ IBV_QPT_XRC_SEND, true }, { IBV_QPT_RAW_PACKET, false },
};

struct wqe_ring {
	void *buffer;
	uint32_t entries, stride;
	__be32 *doorbell;
};

static struct endpoint endpoint;
static struct ibv_mr *region;
static struct ibv_mw *window;
static struct ibv_xrcd *xrc_domain;
static struct ibv_qp *xrc_target;
static struct ibv_srq *srq;
static uint32_t srq_number;
static struct ibv_flow *sniffer; /* gives a raw packet QP the frames that it sends */
static struct wqe_ring send_ring, receive_ring;

static void open_srq(bool is_xrc)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = QUEUE_DEPTH, .max_sge = 3, .srq_limit = 2 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     (is_xrc ? IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ : 0),
		.srq_type = is_xrc ? IBV_SRQT_XRC : IBV_SRQT_BASIC,
		.pd = endpoint.pd,
		.xrcd = xrc_domain,
		.cq = endpoint.cq,
	};
	struct mlx5dv_srq queue = { 0 };
	struct mlx5dv_obj object = { .srq.out = &queue };

	object.srq.in = srq = ibv_create_srq_ex(endpoint.context, &init);
	require(srq && ibv_modify_srq(srq, &init.attr, IBV_SRQ_LIMIT) == 0);
	require(!is_xrc || ibv_get_srq_num(srq, &srq_number) == 0);
	require(mlx5dv_init_obj(&object, MLX5DV_OBJ_SRQ) == 0);
	receive_ring = (struct wqe_ring){ queue.buf, QUEUE_DEPTH, queue.stride, queue.dbrec };
}

static void start_towards(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	struct ibv_qp_attr attr = connection_to(&endpoint.gid, peer->qp_num);

	attr.rnr_retry = 0;
	qp_start(qp, attr);
}

static void open_xrc_target(void)
{
	struct ibv_qp_init_attr_ex init = { .qp_type = IBV_QPT_XRC_RECV,
					    .comp_mask = IBV_QP_INIT_ATTR_XRCD,
					    .xrcd = xrc_domain };

	xrc_target = ibv_create_qp_ex(endpoint.context, &init);
	require(xrc_target);
	start_towards(xrc_target, endpoint.qp);
}

static void find_rings(void)
{
	struct mlx5dv_qp queues = { 0 };
	struct mlx5dv_obj object = { .qp = { endpoint.qp, &queues } };

	require(mlx5dv_init_obj(&object, MLX5DV_OBJ_QP) == 0);
	send_ring = (struct wqe_ring){ queues.sq.buf, queues.sq.wqe_cnt, queues.sq.stride,
				       &queues.dbrec[MLX5_SND_DBR] };
	if (!srq)
		receive_ring = (struct wqe_ring){ queues.rq.buf, queues.rq.wqe_cnt,
						  queues.rq.stride, &queues.dbrec[MLX5_RCV_DBR] };
}

static void open_qp(struct kind kind)
{
	bool is_xrc = kind.type == IBV_QPT_XRC_SEND;
	struct ibv_qp_init_attr init;

	/* An overrun breaks a CQ for good. */
	require(ibv_destroy_cq(endpoint.cq) == 0);
	endpoint.cq = ibv_create_cq(endpoint.context, QUEUE_DEPTH, NULL, NULL, 0);
	if (kind.shared)
		open_srq(is_xrc);
	init = default_qp(&endpoint, kind.type);
	init.srq = is_xrc ? NULL : srq;
	if (is_xrc) {
		init.recv_cq = NULL;
		init.cap.max_recv_wr = 0;
	}
	endpoint.qp = ibv_create_qp(endpoint.pd, &init);
	window = ibv_alloc_mw(endpoint.pd, IBV_MW_TYPE_2);
	require(endpoint.qp && window);
	if (is_xrc)
		open_xrc_target();
	start_towards(endpoint.qp, is_xrc ? xrc_target : endpoint.qp);
	if (kind.type == IBV_QPT_RAW_PACKET)
		sniffer = add_flow(endpoint.qp, (struct plan){ .type = IBV_FLOW_ATTR_SNIFFER });
	find_rings();
}

static void close_qp(void)
{
	struct ibv_wc completions[QUEUE_DEPTH];

	while (ibv_poll_cq(endpoint.cq, QUEUE_DEPTH, completions) > 0)
		;
	require(!sniffer || ibv_destroy_flow(sniffer) == 0);
	require(ibv_destroy_qp(endpoint.qp) == 0 && ibv_dealloc_mw(window) == 0);
	require(!xrc_target || ibv_destroy_qp(xrc_target) == 0);
	require(!srq || ibv_destroy_srq(srq) == 0);
	sniffer = NULL;
	xrc_target = NULL;
	srq = NULL;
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
	request.qp_type.xrc.remote_srqn = OWN_SRQ;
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
static void add_seed(uint8_t kind, enum ibv_wr_opcode opcode, struct ibv_ah *ah)
{
	struct ibv_sge parts[] = { { 0, 8, REGION_KEY }, { 4096, 40, REGION_KEY } };
	struct ibv_recv_wr receive = { .sg_list = &(struct ibv_sge){ 0, 9000, REGION_KEY },
				       .num_sge = 1 };
	struct ibv_send_wr request, *bad;
	struct ibv_recv_wr *bad_receive;

	open_qp(kinds[kind]);
	request = sample_request(opcode, parts, ah);
	/* libmlx5 copies the start of a raw frame, and so needs true addresses. */
	if (kinds[kind].type == IBV_QPT_RAW_PACKET) {
		request.send_flags |= IBV_SEND_INLINE;
		parts[0] = parts[1] = buffer_part(&endpoint, 0, 30);
	}
	for (int i = 0; i < SEED_RECEIVES; i++)
		require((srq ? ibv_post_srq_recv(srq, &receive, &bad_receive)
			     : ibv_post_recv(endpoint.qp, &receive, &bad_receive)) == 0);
	if (ibv_post_send(endpoint.qp, &request, &bad) == 0) {
		struct mlx5_wqe_ctrl_seg *control = send_ring.buffer;

		if (opcode == IBV_WR_BIND_MW)
			control->imm = WINDOW_KEY;
		seed_put_byte(kind);
		seed_put_chunk(receive_ring.buffer, (size_t)SEED_RECEIVES * receive_ring.stride);
		seed_put_chunk(control, (size_t)be32toh(*send_ring.doorbell) * send_ring.stride);
		seed_end();
	}
	close_qp();
}

/* Frames with no inline header, as DPDK sends them, are read and delivered in bursts. */
static void add_burst_seed(uint8_t kind)
{
	struct mlx5_wqe_data_seg receives[SEED_RECEIVES][4] = { 0 },
				 sends[SEED_RECEIVES][4] = { 0 };

	for (uint16_t i = 0; i < SEED_RECEIVES; i++) {
		mlx5dv_set_data_seg(receives[i], 9000, REGION_KEY, 0);
		mlx5dv_set_ctrl_seg((struct mlx5_wqe_ctrl_seg *)sends[i], i, MLX5_OPCODE_SEND, 0, 0,
				    MLX5_WQE_CTRL_CQ_UPDATE, 3, 0, 0);
		mlx5dv_set_data_seg(&sends[i][2], 60, REGION_KEY, 0);
	}
	seed_put_byte(kind);
	seed_put_chunk(receives, sizeof(receives));
	seed_put_chunk(sends, sizeof(sends));
	seed_end();
}

void fuzz_start(void)
{
	struct ibv_xrcd_init_attr domain = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					     O_CREAT };
	struct ibv_ah_attr address;
	struct ibv_ah *ah;

	endpoint_open(&endpoint, 0);
	require(ibv_dereg_mr(endpoint.mr) == 0);
	endpoint.mr = region =
		ibv_reg_mr_iova(endpoint.pd, valloc(REGION_SIZE), REGION_SIZE, 0, ALL_ACCESS);
	address = address_of(&endpoint.gid);
	ah = ibv_create_ah(endpoint.pd, &address);
	xrc_domain = ibv_open_xrcd(endpoint.context, &domain);
	require(region && ah && xrc_domain);
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_SEND_WITH_INV; opcode++)
			add_seed(kind, opcode, ah);
		if (kinds[kind].type == IBV_QPT_RAW_PACKET)
			add_burst_seed(kind);
	}
	require(ibv_destroy_ah(ah) == 0);
}

/* Fills a ring from its start, and returns how many entries that took. */
static uint32_t fill(const struct wqe_ring *ring, struct bytes given)
{
	size_t size = MIN(given.size, (size_t)ring->entries * ring->stride);
	__be32 *words = ring->buffer;

	memcpy(words, given.data, size);
	for (size_t i = 0; i < size / sizeof(*words); i++) {
		if (words[i] == REGION_KEY)
			words[i] = htobe32(region->lkey);
		else if (words[i] == WINDOW_KEY)
			words[i] = htobe32(window->rkey);
		else if (words[i] == htobe32(EXTENDED_AV | OWN_QP))
			words[i] = htobe32(EXTENDED_AV | endpoint.qp->qp_num);
		else if (words[i] == htobe32(OWN_SRQ))
			words[i] = htobe32(srq_number);
	}
	return howmany(size, ring->stride);
}

/* Two last bytes make the doorbells claim more than was written, or than the rings hold. */
void fuzz_one(struct bytes input)
{
	uint32_t receives, sends;
	struct ibv_send_wr *bad;

	open_qp(kinds[take_byte(&input) % ARRAY_SIZE(kinds)]);
	receives = fill(&receive_ring, take_chunk(&input));
	sends = fill(&send_ring, take_chunk(&input));
	sends += 3 * take_byte(&input);
	receives += 3 * take_byte(&input);
	__atomic_store_n(receive_ring.doorbell, htobe32(receives), __ATOMIC_RELEASE);
	__atomic_store_n(send_ring.doorbell, htobe32(sends), __ATOMIC_RELEASE);
	/* Posting nothing makes the NIC look at once. */
	ibv_post_send(endpoint.qp, NULL, &bad);
	close_qp();
}
