/*
 * UDP sockets that play other nodes to the node 127.0.0.2, by sending and expecting single MADs.
 * They can say what no stock program would.
 */
#pragma once

#include "nic/engine/roce/gsi.h"
#include "rdma_cm/clock.h"
#include "rdma_cm/ids.h"

#define HERE "127.0.0.2"
#define THERE "127.0.0.3"
#define ELSEWHERE "127.0.0.4"
#define PEER_QP 0x4321
#define PEER_PSN 0xabcdef
#define UNUSED_PORT 7
#define PLENTY 200

extern struct rdma_conn_param terms;
extern int peer, third_node; /* the sockets at THERE and at ELSEWHERE */
extern uint32_t last_id;

void open_peers(void);

struct in6_addr gid_of(const char *host);
void send_from(int fd, const struct cm_message *message);
void send_mad(const struct cm_message *message);
struct cm_message expect_at(int fd, enum cm_attribute attribute);
struct cm_message expect_mad(enum cm_attribute attribute);
struct cm_message request_between(const char *source, const char *destination, uint16_t port);
struct cm_message request_for(struct rdma_cm_id *listener);
struct cm_message response_to(const struct cm_message *message, enum cm_attribute attribute);

/* MADs are dispatched in order, so once this is answered, all before it have been. */
void expect_no_response(void);

/* Returns how many were waiting. */
unsigned int discard_mads(void);

/* Any call makes the NIC finish what it is doing, and handle what has arrived. */
void catch_up(struct rdma_cm_id *id);

struct rdma_cm_id *next_request(struct rdma_cm_id *listener);

/* A test that scripted_node.c and unanswered.c both run. */
void a_request_is_given_up_after_sixteen_copies(void **state);
