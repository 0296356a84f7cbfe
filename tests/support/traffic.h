/* Work requests of any kind, port counters, and peers in other processes. */
#pragma once

#include "support/endpoint.h"

/* What a peer needs to know of an endpoint. */
struct contact {
	union ibv_gid gid;
	uint32_t qp_number;
	uint32_t rkey;
	uint64_t address;
};

struct contact contact_of(const struct endpoint *endpoint);

/* A signaled request on `parts`, aimed at `offset` in the contact's buffer. */
struct ibv_send_wr request_for(enum ibv_wr_opcode opcode, struct ibv_sge *parts, int count,
			       const struct contact *remote, size_t offset);
void post_request(struct ibv_qp *qp, struct ibv_send_wr request);

/* Posts one such request on the start of both buffers, and waits for that status. */
struct ibv_wc transfer(const struct endpoint *from, const struct contact *remote,
		       enum ibv_wr_opcode opcode, uint32_t length, enum ibv_wc_status status);

/* Like pair_open(), but `adjust` may change each side's attributes first. */
void pair_open_with(struct endpoint *a, struct endpoint *b, enum ibv_qp_type type,
		    void (*adjust)(struct ibv_qp_attr *attr));

void expect_no_completion(struct ibv_cq *cq);

void fill_with_pattern(uint8_t *buffer, size_t length, unsigned int seed);

/* A file of hw_counters/ or counters/ of that device. */
uint64_t port_counter(unsigned int device, const char *name);

/* A child with an endpoint on the second device, connected to one of ours on the first. */
struct remote {
	pid_t pid;
	int socket;
	struct contact contact;
	enum ibv_qp_type type;
	void (*body)(struct endpoint *endpoint, const struct contact *parent, int socket);
};

/* The caller has opened `local` and added its QP, and set `body`. */
void remote_start(struct remote *remote, struct endpoint *local);

/* Both sides call it, and go on when the other has. */
void rendezvous(int socket);
