/*
 * Page statistics with nothing but libibverbs: writes to an on-demand region, discards and
 * prefetches some of its pages, and runs a shell command after each step.
 *
 *   cc odp_pages.c -libverbs -o odp_pages
 *   rtally run -- ./odp_pages 'rdma stat show mr'
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#define PAGES 256
#define SOME_PAGES 16
#define PORT 1

static struct ibv_pd *open_first_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct ibv_pd *pd;

	if (!devices || !devices[0])
		errx(1, "no RDMA device; try this under `rtally run`");
	context = ibv_open_device(devices[0]);
	pd = context ? ibv_alloc_pd(context) : NULL;
	if (!pd)
		err(1, "%s", ibv_get_device_name(devices[0]));
	ibv_free_device_list(devices);
	return pd;
}

static int advance(struct ibv_qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	return ibv_modify_qp(qp, attr, IBV_QP_STATE | mask);
}

static struct ibv_qp *qp_connected_to_itself(struct ibv_pd *pd)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr init = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { .max_send_wr = 1, .max_send_sge = 1 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };
	struct ibv_qp_attr attr = { .port_num = PORT,
				    .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
				    .path_mtu = IBV_MTU_1024,
				    .timeout = 18,
				    .retry_cnt = 7,
				    .rnr_retry = 7,
				    .ah_attr = { .is_global = 1, .port_num = PORT } };
	struct ibv_qp *qp = cq ? ibv_create_qp(pd, &init) : NULL;

	if (!qp)
		err(1, "cannot make a QP");
	attr.dest_qp_num = qp->qp_num;
	if (ibv_query_gid(pd->context, PORT, 0, &attr.ah_attr.grh.dgid) ||
	    advance(qp, &attr, IBV_QPS_INIT,
		    IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) ||
	    advance(qp, &attr, IBV_QPS_RTR,
		    IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) ||
	    advance(qp, &attr, IBV_QPS_RTS,
		    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
			    IBV_QP_MAX_QP_RD_ATOMIC))
		err(1, "cannot connect the QP");
	return qp;
}

static struct ibv_mr *untouched_region(struct ibv_pd *pd, size_t size, int access)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr;

	if (memory == MAP_FAILED)
		err(1, "mmap");
	/* A transparent huge page would bring in pages that nobody has touched. */
	madvise(memory, size, MADV_NOHUGEPAGE);
	mr = ibv_reg_mr(pd, memory, size, access);
	if (!mr)
		err(1, "ibv_reg_mr");
	return mr;
}

static void copy_by_rdma(struct ibv_qp *qp, const struct ibv_mr *to, const struct ibv_mr *from)
{
	struct ibv_sge all = { (uintptr_t)from->addr, from->length, from->lkey };
	struct ibv_send_wr *refused, request = { .opcode = IBV_WR_RDMA_WRITE,
						 .sg_list = &all,
						 .num_sge = 1,
						 .wr.rdma = { (uintptr_t)to->addr, to->rkey } };
	struct ibv_wc completion;
	int found;

	if (ibv_post_send(qp, &request, &refused))
		errx(1, "cannot post the write");
	while (!(found = ibv_poll_cq(qp->send_cq, 1, &completion)))
		continue;
	if (found < 0 || completion.status != IBV_WC_SUCCESS)
		errx(1, "the write failed");
}

static void show(const char *step, int pages, const char *command)
{
	printf("After %s %d pages:\n", step, pages);
	fflush(stdout);
	if (system(command))
		errx(1, "'%s' failed", command);
}

int main(int argc, char **argv)
{
	const char *command = argc > 1 ? argv[1] : "rdma stat show mr";
	size_t page = getpagesize();
	struct ibv_pd *pd = open_first_device();
	struct ibv_mr *source = untouched_region(pd, PAGES * page, 0);
	struct ibv_mr *mr = untouched_region(pd, PAGES * page,
					     IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE |
						     IBV_ACCESS_REMOTE_WRITE);
	struct ibv_sge some = { (uintptr_t)mr->addr, SOME_PAGES * page, mr->lkey };
	struct ibv_qp *qp = qp_connected_to_itself(pd);
	struct ibv_context *context = pd->context;
	struct ibv_cq *cq = qp->send_cq;

	copy_by_rdma(qp, mr, source);
	show("an RDMA write to", PAGES, command);

	if (madvise(mr->addr, some.length, MADV_DONTNEED))
		err(1, "madvise");
	show("discarding", SOME_PAGES, command);

	if (ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_FLAG_FLUSH, &some,
			  1))
		err(1, "ibv_advise_mr");
	show("prefetching", SOME_PAGES, command);
	return ibv_destroy_qp(qp) || ibv_destroy_cq(cq) || ibv_dereg_mr(mr) ||
	       ibv_dereg_mr(source) || ibv_dealloc_pd(pd) || ibv_close_device(context);
}
