#include "regions/bench.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define PATIENCE_SECONDS 20

struct bench bench;

bool uses_userfaultfd(void)
{
	return !getenv("RTALLY_USERFAULTFD");
}

char *map_at(void *at, size_t size)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
	char *memory = mmap(at, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

struct ibv_mr *must_register(void *address, size_t size, unsigned int access)
{
	struct ibv_mr *mr = ibv_reg_mr(bench.pd, address, size, access);

	assert_non_null(mr);
	return mr;
}

void expect_refused(int error, void *address, size_t size, uint64_t iova, unsigned int access)
{
	assert_null(ibv_reg_mr_iova2(bench.pd, address, size, iova, access));
	assert_int_equal(errno, error);
}

static struct ibv_qp *create_qp(void)
{
	struct ibv_cq *cq = ibv_create_cq(bench.context, 8, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 4, .max_recv_wr = 4, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
	struct ibv_qp *qp = ibv_create_qp(bench.pd, &attr);

	assert_non_null(qp);
	return qp;
}

static void move_to(struct ibv_qp *qp, enum ibv_qp_state state, struct ibv_qp_attr *attr, int mask)
{
	attr->qp_state = state;
	assert_int_equal(ibv_modify_qp(qp, attr, IBV_QP_STATE | mask), 0);
}

static void connect_to(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = ALL_RIGHTS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.timeout = 20,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr = { .is_global = 1, .port_num = 1, .grh.hop_limit = 1 },
	};

	assert_int_equal(ibv_query_gid(bench.context, 1, 0, &attr.ah_attr.grh.dgid), 0);
	move_to(qp, IBV_QPS_INIT, &attr, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	move_to(qp, IBV_QPS_RTR, &attr,
		IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	move_to(qp, IBV_QPS_RTS, &attr,
		IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
			IBV_QP_MAX_QP_RD_ATOMIC);
}

static void connect_afresh(void)
{
	move_to(bench.requester, IBV_QPS_RESET, &(struct ibv_qp_attr){ 0 }, 0);
	move_to(bench.responder, IBV_QPS_RESET, &(struct ibv_qp_attr){ 0 }, 0);
	connect_to(bench.requester, bench.responder);
	connect_to(bench.responder, bench.requester);
}

int bench_open(void **state)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	assert_true(devices && devices[0]);
	bench.context = ibv_open_device(devices[0]);
	ibv_free_device_list(devices);
	assert_non_null(bench.context);
	bench.pd = ibv_alloc_pd(bench.context);
	bench.requester = create_qp();
	bench.responder = create_qp();
	connect_afresh();
	bench.local = memset(map_at(NULL, LOCAL_SIZE), 'x', LOCAL_SIZE);
	bench.local_mr = must_register(bench.local, LOCAL_SIZE, ALL_RIGHTS);
	return 0;
}

int bench_close(void **state)
{
	return ibv_close_device(bench.context);
}

struct ibv_wc next_completion(struct ibv_qp *qp)
{
	time_t deadline = time(NULL) + PATIENCE_SECONDS;
	struct ibv_wc completion;

	while (ibv_poll_cq(qp->send_cq, 1, &completion) != 1)
		assert_true(time(NULL) < deadline);
	return completion;
}

enum ibv_wc_status outcome_on(struct ibv_qp *qp)
{
	enum ibv_wc_status status = next_completion(qp).status;

	if (status != IBV_WC_SUCCESS)
		connect_afresh();
	return status;
}

enum ibv_wc_status run_request(struct ibv_qp *qp, struct ibv_send_wr *request)
{
	struct ibv_send_wr *refused;

	assert_int_equal(ibv_post_send(qp, request, &refused), 0);
	return outcome_on(qp);
}

static enum ibv_wc_status transfer(enum ibv_wr_opcode opcode, struct ibv_sge local, uint32_t key,
				   uint64_t address)
{
	struct ibv_send_wr request = { .opcode = opcode, .sg_list = &local, .num_sge = 1 };

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		request.wr.atomic.remote_addr = address;
		request.wr.atomic.rkey = key;
		request.wr.atomic.compare_add = 1;
	} else {
		request.wr.rdma.remote_addr = address;
		request.wr.rdma.rkey = key;
	}
	return run_request(bench.requester, &request);
}

enum ibv_wc_status rdma(enum ibv_wr_opcode opcode, uint32_t key, uint64_t address, size_t size)
{
	struct ibv_sge local = { (uintptr_t)bench.local, size, bench.local_mr->lkey };

	return transfer(opcode, local, key, address);
}

enum ibv_wc_status write_to(const struct ibv_mr *mr, const void *address, size_t size)
{
	return rdma(IBV_WR_RDMA_WRITE, mr->rkey, (uintptr_t)address, size);
}

enum ibv_wc_status read_from(const struct ibv_mr *mr, const void *address, size_t size)
{
	return rdma(IBV_WR_RDMA_READ, mr->rkey, (uintptr_t)address, size);
}

enum ibv_wc_status send_from(const struct ibv_mr *mr, const void *address, size_t size)
{
	return transfer(IBV_WR_RDMA_WRITE, (struct ibv_sge){ (uintptr_t)address, size, mr->lkey },
			bench.local_mr->rkey, (uintptr_t)bench.local);
}

struct page_counts page_counts(void)
{
	FILE *listing = popen("rdma stat show mr", "r");
	struct page_counts counts;
	bool found = false;
	char line[256];

	assert_non_null(listing);
	while (fgets(line, sizeof(line), listing)) {
		found |= sscanf(line,
				"dev %*s mrn %*u page_faults %" SCNu64
				" page_invalidations %" SCNu64 " page_prefetch %" SCNu64,
				&counts.faults, &counts.invalidations, &counts.prefetch) == 3;
	}
	assert_int_equal(pclose(listing), 0);
	assert_true(found);
	return counts;
}
