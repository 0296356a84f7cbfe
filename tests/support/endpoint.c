#include "support/endpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_SGES 4
#define MAX_INLINE 64
#define FIRST_PSN 0xfffff0 /* so that it wraps */
#define TIMEOUT_67_MS 14
#define RNR_TIMER_640_US 12
#define RNR_RETRY_FOREVER 7

struct ibv_context *open_device(unsigned int index)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	char name[16];

	assert_non_null(devices);
	snprintf(name, sizeof(name), "mlx5_%u", index);
	for (struct ibv_device **device = devices; *device; device++) {
		if (strcmp(ibv_get_device_name(*device), name) == 0)
			context = ibv_open_device(*device);
	}
	ibv_free_device_list(devices);
	assert_non_null(context);
	return context;
}

void endpoint_open(struct endpoint *endpoint, unsigned int device)
{
	*endpoint = (struct endpoint){ .context = open_device(device) };
	assert_int_equal(ibv_query_gid(endpoint->context, PORT, GID_INDEX, &endpoint->gid), 0);
	endpoint->pd = ibv_alloc_pd(endpoint->context);
	assert_non_null(endpoint->pd);
	endpoint->cq = ibv_create_cq(endpoint->context, 4 * QUEUE_DEPTH, NULL, NULL, 0);
	assert_non_null(endpoint->cq);
	endpoint->buffer =
		mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	endpoint->mr = ibv_reg_mr(endpoint->pd, endpoint->buffer, BUFFER_SIZE, ALL_ACCESS);
	assert_non_null(endpoint->mr);
}

void endpoint_close(struct endpoint *endpoint)
{
	if (endpoint->qp)
		assert_int_equal(ibv_destroy_qp(endpoint->qp), 0);
	if (endpoint->ah)
		assert_int_equal(ibv_destroy_ah(endpoint->ah), 0);
	assert_int_equal(ibv_dereg_mr(endpoint->mr), 0);
	munmap(endpoint->buffer, BUFFER_SIZE);
	assert_int_equal(ibv_destroy_cq(endpoint->cq), 0);
	assert_int_equal(ibv_dealloc_pd(endpoint->pd), 0);
	assert_int_equal(ibv_close_device(endpoint->context), 0);
}

struct ibv_qp_init_attr default_qp(const struct endpoint *endpoint, enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr){
		.qp_type = type,
		.send_cq = endpoint->cq,
		.recv_cq = endpoint->cq,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, MAX_SGES, MAX_SGES, MAX_INLINE },
	};
}

void endpoint_add_qp(struct endpoint *endpoint, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr attr = default_qp(endpoint, type);

	endpoint->qp = ibv_create_qp(endpoint->pd, &attr);
	assert_non_null(endpoint->qp);
}

struct ibv_ah_attr address_of(const union ibv_gid *gid)
{
	return (struct ibv_ah_attr){
		.grh = { .dgid = *gid, .sgid_index = GID_INDEX, .hop_limit = 1 },
		.is_global = 1,
		.port_num = PORT,
	};
}

struct ibv_qp_attr connection_to(const union ibv_gid *gid, uint32_t qp_number)
{
	return (struct ibv_qp_attr){
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = REMOTE_ACCESS,
		.ah_attr = address_of(gid),
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp_number,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = RNR_TIMER_640_US,
		.timeout = TIMEOUT_67_MS,
		.retry_cnt = 7,
		.rnr_retry = RNR_RETRY_FOREVER,
	};
}

int required_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	const int init = IBV_QP_PORT | IBV_QP_PKEY_INDEX;
	const int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	const int raw[] = { IBV_QP_PORT, 0, 0 };
	const int datagram[] = { init | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN };
	const int unreliable[] = { init | IBV_QP_ACCESS_FLAGS, path, IBV_QP_SQ_PSN };
	const int reliable[] = {
		init | IBV_QP_ACCESS_FLAGS,
		path | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
	};
	const int *masks = reliable;

	if (type == IBV_QPT_RAW_PACKET)
		masks = raw;
	else if (type == IBV_QPT_UD)
		masks = datagram;
	else if (type == IBV_QPT_UC)
		masks = unreliable;
	return IBV_QP_STATE | masks[state - IBV_QPS_INIT];
}

void qp_start(struct ibv_qp *qp, struct ibv_qp_attr attr)
{
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		assert_int_equal(
			ibv_modify_qp(qp, &attr, required_mask(qp->qp_type, attr.qp_state)), 0);
}

void qp_move(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE), 0);
}

enum ibv_qp_state qp_state(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init), 0);
	return attr.qp_state;
}

void endpoint_connect(struct endpoint *endpoint, const union ibv_gid *gid, uint32_t qp_number)
{
	struct ibv_qp_attr attr = connection_to(gid, qp_number);

	qp_start(endpoint->qp, attr);
	endpoint->peer_number = qp_number;
	if (endpoint->qp->qp_type == IBV_QPT_UD) {
		endpoint->ah = ibv_create_ah(endpoint->pd, &attr.ah_attr);
		assert_non_null(endpoint->ah);
	}
}

void endpoints_connect(struct endpoint *a, struct endpoint *b)
{
	endpoint_connect(a, &b->gid, b->qp->qp_num);
	endpoint_connect(b, &a->gid, a->qp->qp_num);
}

void pair_open(struct endpoint *a, struct endpoint *b, enum ibv_qp_type type)
{
	endpoint_open(a, 0);
	endpoint_open(b, 1);
	endpoint_add_qp(a, type);
	endpoint_add_qp(b, type);
	endpoints_connect(a, b);
}

void pair_close(struct endpoint *a, struct endpoint *b)
{
	endpoint_close(a);
	endpoint_close(b);
}

struct ibv_sge buffer_part(const struct endpoint *endpoint, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)endpoint->buffer + offset, length, endpoint->mr->lkey };
}

void post_receive(const struct endpoint *endpoint, size_t offset, uint32_t length)
{
	struct ibv_sge part = buffer_part(endpoint, offset, length);
	struct ibv_recv_wr request = { .wr_id = offset, .sg_list = &part, .num_sge = 1 }, *bad;
	struct ibv_qp *qp = endpoint->qp;

	if (qp->srq)
		assert_int_equal(ibv_post_srq_recv(qp->srq, &request, &bad), 0);
	else
		assert_int_equal(ibv_post_recv(qp, &request, &bad), 0);
}

void post_send(const struct endpoint *endpoint, size_t offset, uint32_t length)
{
	struct ibv_sge part = buffer_part(endpoint, offset, length);
	struct ibv_send_wr *bad;
	struct ibv_send_wr request = {
		.wr_id = offset,
		.sg_list = &part,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = { endpoint->ah, endpoint->peer_number, QKEY },
	};

	assert_int_equal(ibv_post_send(endpoint->qp, &request, &bad), 0);
}

struct ibv_wc await_completion(struct ibv_cq *cq)
{
	double deadline = seconds_now() + PATIENCE_MS / 1e3;
	struct ibv_wc completion;
	int found;

	do
		found = ibv_poll_cq(cq, 1, &completion);
	while (found == 0 && seconds_now() < deadline);
	assert_int_equal(found, 1);
	return completion;
}

struct ibv_wc expect_completion(struct ibv_cq *cq, enum ibv_wc_status status)
{
	struct ibv_wc completion = await_completion(cq);

	assert_string_equal(ibv_wc_status_str(completion.status), ibv_wc_status_str(status));
	return completion;
}

void expect_delivery(const struct endpoint *from, const struct endpoint *to)
{
	size_t header = to->qp->qp_type == IBV_QPT_UD ? GRH_SIZE : 0;
	static uint64_t serial;

	serial++;
	memcpy(from->buffer, &serial, sizeof(serial));
	post_receive(to, 0, header + sizeof(serial));
	post_send(from, 0, sizeof(serial));
	expect_completion(from->cq, IBV_WC_SUCCESS);
	assert_int_equal(expect_completion(to->cq, IBV_WC_SUCCESS).byte_len,
			 header + sizeof(serial));
	assert_memory_equal(to->buffer + header, &serial, sizeof(serial));
}

struct ibv_async_event expect_event(struct ibv_context *context, enum ibv_event_type type)
{
	struct ibv_async_event event;

	assert_true(is_readable(context->async_fd, PATIENCE_MS));
	assert_int_equal(ibv_get_async_event(context, &event), 0);
	ibv_ack_async_event(&event);
	assert_string_equal(ibv_event_type_str(event.event_type), ibv_event_type_str(type));
	return event;
}
