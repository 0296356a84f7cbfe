/* Contexts and their doorbell pages, and the driver's answers for objects that have no queue. */
#include <errno.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <sys/resource.h>

#include "nic/engine/fault/fault.h"
#include "nic/mlx5/mlx5.h"
#include "nic/util/clock.h"
#include "nic/util/log.h"
#include "nic/util/sys.h"

#define QP_TABLE_SIZE (1 << 18)

/* libmlx5 says what it wants to map in the bits of the page number above these. */
#define PAGES_PER_COMMAND 256

off_t mlx5_mapping_offset(enum mlx5_ib_mmap_cmd command, unsigned int page)
{
	return ((off_t)command * PAGES_PER_COMMAND + page) * sysconf(_SC_PAGESIZE);
}

/* Tells the program how to turn a completion's timestamp into the time of day. */
static struct mlx5_ib_clock_info clock_info(void)
{
	struct timespec day;

	clock_gettime(CLOCK_REALTIME, &day);
	return (struct mlx5_ib_clock_info){
		.nsec = day.tv_sec * SECOND + day.tv_nsec,
		.cycles = now_ns(),
		.mult = 1,
		.mask = MLX5_TIMESTAMP_MASK,
		.overflow_period = MLX5_TIMESTAMP_MASK / 2,
	};
}

int mlx5_prepare_mappings(int fd)
{
	struct mlx5_ib_clock_info info = clock_info();
	off_t offset = mlx5_mapping_offset(MLX5_IB_MMAP_CLOCK_INFO, MLX5_IB_CLOCK_INFO_V1);
	off_t size = mlx5_mapping_offset(MLX5_IB_MMAP_DEVICE_MEM, PAGES_PER_COMMAND);
	struct rlimit limit;

	/* Trying would raise SIGXFSZ in the program. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)size)
		return nic_refuse(EFBIG, "a device needs a file size limit of %jd bytes",
				  (intmax_t)size);
	if (ftruncate(fd, size) || syscall(SYS_pwrite64, fd, &info, sizeof(info), offset) < 0)
		return errno;
	return 0;
}

/* Asked for "contiguous pages", libmlx5 would otherwise put all its queues in the same ones. */
bool mlx5_is_mappable(off_t offset)
{
	off_t command = offset / mlx5_mapping_offset(1, 0);

	return command == MLX5_IB_MMAP_REGULAR_PAGE || command == MLX5_IB_MMAP_CLOCK_INFO ||
	       command == MLX5_IB_MMAP_DEVICE_MEM;
}

int mlx5_describe_context(const struct udata *udata)
{
	/*
	 * No static doorbell pages, so the library asks for each. No BlueFlame either, which would
	 * have it copy every request to a page that nobody reads.
	 */
	struct mlx5_ib_alloc_ucontext_resp response = {
		.response_length = udata_room(udata, sizeof(response)),
		.qp_tab_size = QP_TABLE_SIZE,
		.cache_line_size = CACHE_LINE,
		.max_sq_desc_sz = MLX5_MAX_SEND_WQE_SIZE,
		.max_rq_desc_sz = MLX5_MAX_RECEIVE_WQE_SIZE,
		.max_send_wqebb = MLX5_MAX_QUEUE_ENTRIES,
		.max_recv_wr = MLX5_MAX_QUEUE_ENTRIES,
		.max_srq_recv_wr = MLX5_MAX_QUEUE_ENTRIES,
		.num_ports = 1,
		.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_SQD2RTS,
		.cqe_version = 1,
		.cmds_supp_uhw =
			MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
		.eth_min_inline = MLX5_USER_INLINE_MODE_NONE,
		.clock_info_versions = 1 << MLX5_IB_CLOCK_INFO_V1,
		.log_uar_size = __builtin_ctzl(sysconf(_SC_PAGESIZE)),
		.num_uars_per_page = 1,
	};
	struct mlx5_ib_alloc_ucontext_req_v2 request;

	udata_read(udata, &request, sizeof(request));
	/* libmlx5 always asks for DevX first, and does without. */
	if (request.flags || request.comp_mask || request.reserved0 || request.reserved1 ||
	    request.reserved2)
		return EOPNOTSUPP;
	udata_write(udata, &response, sizeof(response));
	return 0;
}

int mlx5_start_context(struct context *context)
{
	int error = engine_start();

	(void)context;
	if (!error)
		faults_follow(events_raise_on_device);
	return error;
}

void mlx5_stop_context(struct context *context)
{
	(void)context;
	engine_stop();
}

/* The engine reads doorbell records instead, so it does no harm if two share a page. */
int mlx5_alloc_doorbell_page(struct doorbell_page *page, uint64_t type)
{
	if (type != MLX5_IB_UAPI_UAR_ALLOC_TYPE_BF && type != MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC)
		return nic_refuse(EOPNOTSUPP, "there is no such type of UAR");
	page->id = page->object.handle % PAGES_PER_COMMAND;
	page->offset = mlx5_mapping_offset(MLX5_IB_MMAP_REGULAR_PAGE, page->id);
	page->length = sysconf(_SC_PAGESIZE);
	return 0;
}

void mlx5_describe_pd(const struct pd *pd, const struct udata *udata)
{
	struct mlx5_ib_alloc_pd_resp response = { .pdn = pd->record->resource.id };

	udata_write(udata, &response, sizeof(response));
}

void mlx5_describe_ah(const uint8_t mac[ETH_ALEN], const struct udata *udata)
{
	struct mlx5_ib_create_ah_resp response = {
		.response_length = udata_room(udata, sizeof(response)),
	};

	memcpy(response.dmac, mac, ETH_ALEN);
	udata_write(udata, &response, sizeof(response));
}
