#include "regions/rig.h"

#include <inttypes.h>
#include <stdio.h>

struct rig rig;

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
	struct ibv_mr *mr = ibv_reg_mr(rig.pd, address, size, access);

	assert_non_null(mr);
	return mr;
}

void expect_refused(int error, void *address, size_t size, uint64_t iova, unsigned int access)
{
	assert_refused(ibv_reg_mr_iova2(rig.pd, address, size, iova, access), error);
}

static struct ibv_qp *create_qp(void)
{
	const struct endpoint own = { .cq = ibv_create_cq(rig.context, 8, NULL, NULL, 0) };
	struct ibv_qp_init_attr attr = default_qp(&own, IBV_QPT_RC);
	struct ibv_qp *qp;

	attr.sq_sig_all = 1;
	qp = ibv_create_qp(rig.pd, &attr);
	assert_non_null(qp);
	return qp;
}

static void connect_afresh(void)
{
	union ibv_gid gid;

	assert_int_equal(ibv_query_gid(rig.context, PORT, GID_INDEX, &gid), 0);
	qp_move(rig.requester, IBV_QPS_RESET);
	qp_move(rig.responder, IBV_QPS_RESET);
	qp_start(rig.requester, connection_to(&gid, rig.responder->qp_num));
	qp_start(rig.responder, connection_to(&gid, rig.requester->qp_num));
}

int rig_open(void **state)
{
	rig.context = open_device(0);
	rig.pd = ibv_alloc_pd(rig.context);
	rig.requester = create_qp();
	rig.responder = create_qp();
	connect_afresh();
	rig.local = memset(map_at(NULL, LOCAL_SIZE), 'x', LOCAL_SIZE);
	rig.local_mr = must_register(rig.local, LOCAL_SIZE, ALL_RIGHTS);
	return 0;
}

int rig_close(void **state)
{
	return ibv_close_device(rig.context);
}

enum ibv_wc_status outcome_on(struct ibv_qp *qp)
{
	enum ibv_wc_status status = await_completion(qp->send_cq).status;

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
	return run_request(rig.requester, &request);
}

enum ibv_wc_status rdma(enum ibv_wr_opcode opcode, uint32_t key, uint64_t address, size_t size)
{
	struct ibv_sge local = { (uintptr_t)rig.local, size, rig.local_mr->lkey };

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
			rig.local_mr->rkey, (uintptr_t)rig.local);
}

struct page_counts page_counts(void)
{
	FILE *listing = popen("rdma stat show mr", "r");
	struct page_counts counts;
	bool found = false;
	char word[64];

	assert_non_null(listing);
	/* By words, since versions of rdma(8) break their lines differently. */
	while (fscanf(listing, "%63s", word) == 1) {
		if (strcmp(word, "page_faults") == 0)
			found |= fscanf(listing,
					"%" SCNu64 " page_invalidations %" SCNu64
					" page_prefetch %" SCNu64,
					&counts.faults, &counts.invalidations,
					&counts.prefetch) == 3;
	}
	assert_int_equal(pclose(listing), 0);
	assert_true(found);
	return counts;
}
