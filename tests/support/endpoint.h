/* Endpoints for tests that go through stock libibverbs. Whatever goes wrong fails the test. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "support/clock.h"
#include "support/process.h"
#include "support/unit.h"

#define BUFFER_SIZE (1 << 20)
#define QUEUE_DEPTH 64
#define PORT 1
#define GID_INDEX 3 /* RoCE v2 over IPv4 */
#define QKEY 0x1234
#define GRH_SIZE 40 /* what precedes a datagram in its buffer */
#define PATIENCE_MS 10000

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE_ACCESS)

struct endpoint {
	struct ibv_context *context;
	union ibv_gid gid;
	struct ibv_pd *pd;
	struct ibv_cq *cq; /* for both queues */
	uint8_t *buffer;   /* zeroed, and aligned to a page */
	struct ibv_mr *mr; /* all of it, with ALL_ACCESS */

	struct ibv_qp *qp;
	struct ibv_ah *ah; /* of a UD QP's peer */
	uint32_t peer_number;
};

struct ibv_context *open_device(unsigned int index);

/* All but the QP. Closing destroys that too, if there is one. */
void endpoint_open(struct endpoint *endpoint, unsigned int device);
void endpoint_close(struct endpoint *endpoint);

/* QUEUE_DEPTH requests of four entries each way, on the endpoint's CQ. */
struct ibv_qp_init_attr default_qp(const struct endpoint *endpoint, enum ibv_qp_type type);
void endpoint_add_qp(struct endpoint *endpoint, enum ibv_qp_type type);

struct ibv_ah_attr address_of(const union ibv_gid *gid);

/* Attributes that suit every transition, and the mask that Linux requires for each. */
struct ibv_qp_attr connection_to(const union ibv_gid *gid, uint32_t qp_number);
int required_mask(enum ibv_qp_type type, enum ibv_qp_state state);

/* Takes a QP of any type from RESET to RTS. */
void qp_start(struct ibv_qp *qp, struct ibv_qp_attr attr);
void qp_move(struct ibv_qp *qp, enum ibv_qp_state state);
enum ibv_qp_state qp_state(struct ibv_qp *qp);

/* Starts the QP, towards a peer that may be in another process. */
void endpoint_connect(struct endpoint *endpoint, const union ibv_gid *gid, uint32_t qp_number);
void endpoints_connect(struct endpoint *a, struct endpoint *b);

/* Opens `a` on the first device and `b` on the second, with connected QPs. */
void pair_open(struct endpoint *a, struct endpoint *b, enum ibv_qp_type type);
void pair_close(struct endpoint *a, struct endpoint *b);

struct ibv_sge buffer_part(const struct endpoint *endpoint, size_t offset, uint32_t length);

/* The offset is also the request's id. Sends are signaled. */
void post_receive(const struct endpoint *endpoint, size_t offset, uint32_t length);
void post_send(const struct endpoint *endpoint, size_t offset, uint32_t length);

/* Waits for one completion. */
struct ibv_wc await_completion(struct ibv_cq *cq);
struct ibv_wc expect_completion(struct ibv_cq *cq, enum ibv_wc_status status);

/* Sends a few bytes from one to the other, and checks that they arrive. */
void expect_delivery(const struct endpoint *from, const struct endpoint *to);

/* Waits for the next asynchronous event, and acknowledges it. */
struct ibv_async_event expect_event(struct ibv_context *context, enum ibv_event_type type);
