#pragma once

#include "nic/core/driver.h"

/* Every pointer may be NULL. */
struct qp_request {
	enum ibv_qp_type type;
	struct pd *pd;
	struct xrcd *xrcd;
	struct cq *send_cq, *receive_cq;
	struct srq *srq;
	struct object *rwq_table;
	struct ib_uverbs_qp_cap cap;
	uint32_t flags;
	uint64_t user_handle;
	struct event_queue *events;
};

int qp_create(struct context *context, const struct qp_request *request, const struct udata *udata,
	      struct qp **result);
int qp_modify(struct qp *qp, struct ibv_qp_attr *attr, unsigned int mask,
	      const struct udata *udata);

/* Ethernet has no LIDs, but Linux still tells a QP's attachments apart by them. */
int qp_attach_multicast(struct qp *qp, const union ibv_gid *gid, uint16_t lid);
int qp_detach_multicast(struct qp *qp, const union ibv_gid *gid, uint16_t lid);
