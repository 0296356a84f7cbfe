/*
 * Flow counters with nothing but libibverbs: binds a counters object to a flow, sends frames that
 * match it and frames that do not, and reads the counts.
 *
 *   cc verbs_counters.c -libverbs -o verbs_counters
 *   rtally run -- ./verbs_counters
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <net/ethernet.h>
#include <stdio.h>
#include <string.h>

#include <infiniband/verbs.h>

#define COUNTED_TYPE 0x88b5 /* both EtherTypes are set aside for experiments */
#define OTHER_TYPE 0x88b6
#define FRAME_SIZE 100
#define FRAMES 10

enum {
	PACKETS,
	BYTES,
	SLOTS
};

struct endpoint {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
};

static void *need(void *object, const char *verb)
{
	if (!object)
		err(1, "%s", verb);
	return object;
}

static void check(int result, const char *verb)
{
	if (result)
		errx(1, "%s: %s", verb, strerror(result));
}

static struct endpoint open_endpoint(struct ibv_device *device)
{
	struct endpoint end;

	end.context = need(ibv_open_device(device), "ibv_open_device");
	end.pd = need(ibv_alloc_pd(end.context), "ibv_alloc_pd");
	end.cq = need(ibv_create_cq(end.context, 16, NULL, NULL, 0), "ibv_create_cq");

	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.send_cq = end.cq,
		.recv_cq = end.cq,
		.cap = { .max_send_wr = 4, .max_send_sge = 1, .max_recv_wr = 1, .max_recv_sge = 1 },
	};

	end.qp = need(ibv_create_qp(end.pd, &attr), "ibv_create_qp");
	return end;
}

static void close_endpoint(struct endpoint *end)
{
	check(ibv_destroy_qp(end->qp), "ibv_destroy_qp");
	check(ibv_destroy_cq(end->cq), "ibv_destroy_cq");
	check(ibv_dealloc_pd(end->pd), "ibv_dealloc_pd");
	ibv_close_device(end->context);
}

/* Points are attached before the first flow names the object. */
static struct ibv_counters *create_counters(struct ibv_context *context)
{
	struct ibv_counters_init_attr attr = { 0 };
	struct ibv_counter_attach_attr packets = { IBV_COUNTER_PACKETS, PACKETS, 0 };
	struct ibv_counter_attach_attr bytes = { IBV_COUNTER_BYTES, BYTES, 0 };
	struct ibv_counters *counters =
		need(ibv_create_counters(context, &attr), "ibv_create_counters");

	check(ibv_attach_counters_point_flow(counters, &packets, NULL), "attaching packets");
	check(ibv_attach_counters_point_flow(counters, &bytes, NULL), "attaching bytes");
	return counters;
}

static struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_counters *counters)
{
	/* Specs follow each other without padding. */
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_eth eth;
		struct ibv_flow_spec_counter_action count;
	} __attribute__((packed, aligned(4))) request = {
		.attr = { .size = sizeof(request),
			  .num_of_specs = 2,
			  .port = 1,
			  .flags = IBV_FLOW_ATTR_FLAGS_DONT_TRAP },
		.eth = { .type = IBV_FLOW_SPEC_ETH,
			 .size = sizeof(request.eth),
			 .val.ether_type = htons(COUNTED_TYPE),
			 .mask.ether_type = 0xffff },
		.count = { IBV_FLOW_SPEC_ACTION_COUNT, sizeof(request.count), counters },
	};

	return need(ibv_create_flow(qp, &request.attr), "ibv_create_flow");
}

static void make_ready_to_send(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };

	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT), "moving to INIT");
	attr.qp_state = IBV_QPS_RTR;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE), "moving to RTR");
	attr.qp_state = IBV_QPS_RTS;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE), "moving to RTS");
}

static void send_frames(struct endpoint *end, uint16_t ether_type, int count)
{
	struct {
		struct ether_header header;
		uint8_t payload[FRAME_SIZE - sizeof(struct ether_header)];
	} frame = { .header = { { 3, 0, 0, 0, 0, 1 }, { 2, 0, 0, 0, 0, 1 }, htons(ether_type) } };
	struct ibv_mr *mr = need(ibv_reg_mr(end->pd, &frame, sizeof(frame), 0), "ibv_reg_mr");
	struct ibv_sge sge = { (uintptr_t)&frame, sizeof(frame), mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_SEND,
					.send_flags = IBV_SEND_SIGNALED };

	while (count-- > 0) {
		struct ibv_wc wc;
		int polled;

		check(ibv_post_send(end->qp, &wr, &bad), "ibv_post_send");
		do
			polled = ibv_poll_cq(end->cq, 1, &wc);
		while (!polled);
		if (polled < 0 || wc.status != IBV_WC_SUCCESS)
			errx(1, "a frame was not sent");
	}
	check(ibv_dereg_mr(mr), "ibv_dereg_mr");
}

int main(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	uint64_t values[SLOTS];

	if (!devices || !devices[0])
		errx(1, "no RDMA device: try this under 'rtally run'");

	/* A context does not get its own frames back, so the device is opened twice. */
	struct endpoint receiver = open_endpoint(devices[0]), sender = open_endpoint(devices[0]);
	struct ibv_counters *counters = create_counters(receiver.context);
	struct ibv_flow *flow = create_flow(receiver.qp, counters);

	make_ready_to_send(sender.qp);
	send_frames(&sender, COUNTED_TYPE, FRAMES);
	send_frames(&sender, OTHER_TYPE, FRAMES);
	check(ibv_read_counters(counters, values, SLOTS, 0), "ibv_read_counters");
	printf("%" PRIu64 " packets, %" PRIu64 " bytes\n", values[PACKETS], values[BYTES]);

	check(ibv_destroy_flow(flow), "ibv_destroy_flow");
	check(ibv_destroy_counters(counters), "ibv_destroy_counters");
	close_endpoint(&sender);
	close_endpoint(&receiver);
	ibv_free_device_list(devices);
	return 0;
}
