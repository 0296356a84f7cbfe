#include "engine/node.h"

#include <stdlib.h>

#include "nic/engine/progress.h"
#include "nic/engine/qp_commands.h"
#include "nic/engine/roce/roce.h"
#include "nic/fabric/device.h"
#include "support/unit.h"

#define DOMAIN 1
#define ALL_RIGHTS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

uint64_t node_time = SECOND;

static uint64_t read_clock(void)
{
	return node_time;
}

static uint16_t sends_end(const struct send_queue *queue)
{
	return container_of(queue, struct node, sq)->sends_posted;
}

static void read_send(const struct send_queue *queue, uint16_t position, struct work_request *work)
{
	*work = container_of(queue, struct node, sq)->sends[position % NODE_QUEUE_SIZE];
	work->next = position + 1;
}

static uint16_t next_send(const struct send_queue *queue, uint16_t position, uint16_t end)
{
	return position + 1;
}

static uint16_t receives_end(const struct receive_queue *queue)
{
	return container_of(queue, struct node, rq)->receives_posted;
}

static uint16_t next_receive(struct receive_queue *queue)
{
	return queue->taken;
}

static void read_receive(const struct receive_queue *queue, uint16_t position,
			 struct buffer_list *buffers)
{
	buffers->segments[0] =
		container_of(queue, struct node, rq)->receives[position % NODE_QUEUE_SIZE];
	buffers->count = 1;
	buffers->length = buffers->segments[0].length;
}

static uint32_t consumed(const struct completion_queue *cq)
{
	return container_of(cq, struct node, cq)->completions_taken;
}

static void write_completion(struct completion_queue *cq, const struct completion *completion)
{
	container_of(cq, struct node, cq)->completions[cq->produced % NODE_CQ_SIZE] = *completion;
}

static void fail_on_event(void *object, enum ibv_event_type event)
{
	fail_msg("asynchronous event %d", event);
}

static void add_queues(struct node *node)
{
	static const struct send_queue_ops send_ops = { .end = sends_end,
							.read = read_send,
							.next = next_send };
	static const struct receive_queue_ops receive_ops = { .posted = receives_end,
							      .advance = next_receive,
							      .read = read_receive };
	static const struct completion_queue_ops cq_ops = { .consumed = consumed,
							    .write = write_completion };

	node->sq = (struct send_queue){ .ops = &send_ops,
					.doorbell = &node->sends_posted,
					.size = NODE_QUEUE_SIZE };
	node->rq = (struct receive_queue){ .ops = &receive_ops,
					   .size = NODE_QUEUE_SIZE,
					   .domain = DOMAIN };
	node->cq = (struct completion_queue){ .capacity = NODE_CQ_SIZE,
					      .events = { fail_on_event, NULL } };
	completion_queue_init(&node->cq, &node->engine, &cq_ops);
}

static void add_qp(struct node *node)
{
	node->qp = (struct engine_qp){ .domain = DOMAIN,
				       .sq = &node->sq,
				       .rq = &node->rq,
				       .send_cq = &node->cq,
				       .receive_cq = &node->cq,
				       .events = { fail_on_event, NULL } };
	fabric_lock();
	node->qp.record = resource_add(RESOURCE_QP, 0, sizeof(struct qp_record));
	fabric_unlock();
	assert_non_null(node->qp.record);
	node->qp.record->type = IBV_QPT_RC;
	assert_int_equal(engine_qp_add(&node->engine, &node->qp), 0);
	engine_qp_will_post_send(&node->engine, node->qp.number);
}

void node_open(struct node *node, uint8_t id, size_t memory_size, struct link *gateway)
{
	struct region_request request = { .engine = &node->engine,
					  .domain = DOMAIN,
					  .access = IBV_ACCESS_LOCAL_WRITE | ALL_RIGHTS,
					  .length = memory_size };

	*node = (struct node){ .gid.raw = { [10] = 0xff, 0xff, 192, 0, 2, id },
			       .memory = calloc(1, memory_size) };
	engine_init(&node->engine);
	node->engine.clock = read_clock;
	assert_int_equal(engine_open(&node->engine), 0);
	gateway->engine = &node->engine;
	links_set_gateway(&node->engine, gateway);
	request.address = request.iova = (uintptr_t)node->memory;
	assert_int_equal(region_create(&request, &node->mr, &node->region), 0);
	add_queues(node);
	add_qp(node);
}

void node_close(struct node *node)
{
	engine_qp_remove(&node->qp);
	record_remove(&node->qp.record->resource);
	region_destroy(node->region);
	engine_close(&node->engine, false);
	free(node->memory);
}

static void modify(struct node *node, struct ibv_qp_attr *attr, enum ibv_qp_state state,
		   unsigned int mask)
{
	attr->qp_state = state;
	assert_int_equal(
		engine_qp_modify(&node->qp, node->qp.attr.qp_state, attr, IBV_QP_STATE | mask), 0);
}

void node_connect(struct node *node, const struct node *peer, struct ibv_qp_attr attr)
{
	modify(node, &attr, IBV_QPS_RESET, 0);
	node->sends_posted = node->receives_posted = 0;
	node->completions_taken = node->cq.produced;
	attr.qp_access_flags = ALL_RIGHTS;
	attr.dest_qp_num = peer->qp.number;
	attr.ah_attr.grh =
		(struct ibv_global_route){ .dgid = peer->gid, .sgid_index = GID_ADDRESS_V2 };
	modify(node, &attr, IBV_QPS_RTS,
	       IBV_QP_ACCESS_FLAGS | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		       IBV_QP_SQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MAX_QP_RD_ATOMIC |
		       IBV_QP_MIN_RNR_TIMER | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
}

struct segment node_segment(const struct node *node, size_t offset, uint32_t length)
{
	return (struct segment){ (uintptr_t)node->memory + offset, length, node->mr.key, false };
}

void node_post_send(struct node *node, const struct work_request *work)
{
	node->sends[node->sends_posted++ % NODE_QUEUE_SIZE] = *work;
	engine_qp_posted_send(&node->engine, node->qp.number, &(struct post_call){ 0 });
}

void node_post_receive(struct node *node, struct segment buffer)
{
	node->receives[node->receives_posted++ % NODE_QUEUE_SIZE] = buffer;
}

const struct completion *node_poll(struct node *node)
{
	if (node->completions_taken == node->cq.produced)
		return NULL;
	return &node->completions[node->completions_taken++ % NODE_CQ_SIZE];
}

void node_receive(struct node *node, struct link *link, const struct packet *packet,
		  const uint8_t *payload)
{
	struct rx_packet rx = { .link = link, .packet = packet, .data = payload };

	engine_lock(&node->engine);
	assert_int_equal(roce_receive(&rx), RX_DONE);
	engine_unlock(&node->engine);
}

void node_work(struct node *node)
{
	engine_lock(&node->engine);
	timers_expire(&node->engine);
	tasklets_run(&node->engine.scheduled);
	engine_unlock(&node->engine);
}
