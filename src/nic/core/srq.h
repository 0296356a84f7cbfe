#pragma once

#include "nic/core/driver.h"

struct srq_request {
	struct pd *pd;
	struct xrcd *xrcd; /* these two only for XRC */
	struct cq *cq;
	struct ibv_srq_attr attr;
	uint64_t user_handle;
	struct event_queue *events;
};

int srq_create(struct context *context, const struct srq_request *request,
	       const struct udata *udata, struct srq **result);
