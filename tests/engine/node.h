/* An engine with one RC QP, whose queues are plain arrays. Nothing here needs a driver or a thread.
 */
#pragma once

#include "nic/engine/memory/region.h"
#include "nic/engine/qp/qp.h"

#define NODE_QUEUE_SIZE 32
#define NODE_CQ_SIZE (4 * NODE_QUEUE_SIZE)

struct node {
	struct engine engine;
	struct engine_qp qp;
	union ibv_gid gid;

	struct send_queue sq;
	struct work_request sends[NODE_QUEUE_SIZE];
	uint32_t sends_posted;

	struct receive_queue rq;
	struct segment receives[NODE_QUEUE_SIZE];
	uint16_t receives_posted;

	struct completion_queue cq;
	struct completion completions[NODE_CQ_SIZE];
	uint32_t completions_taken;

	uint8_t *memory;
	struct mr_record mr;
	struct region *region;
};

/* The time that all nodes' engines see. The test moves it on. */
extern uint64_t node_time;

/* Its GID is on no device of the fabric, so packets for it take the other node's `gateway`. */
void node_open(struct node *node, uint8_t id, size_t memory_size, struct link *gateway);
void node_close(struct node *node);

/* Resets the QP and its queues, and takes it to RTS. `attr` lacks the peer's address. */
void node_connect(struct node *node, const struct node *peer, struct ibv_qp_attr attr);

struct segment node_segment(const struct node *node, size_t offset, uint32_t length);
void node_post_send(struct node *node, const struct work_request *work);
void node_post_receive(struct node *node, struct segment buffer);

/* NULL if there is none. */
const struct completion *node_poll(struct node *node);

/* Hands it a packet as if from that link, which must have room for the response. */
void node_receive(struct node *node, struct link *link, const struct packet *packet,
		  const uint8_t *payload);

/* Runs its timers, and what is scheduled. */
void node_work(struct node *node);
