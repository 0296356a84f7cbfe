#pragma once

#include "nic/core/driver.h"

struct cq_request {
	uint32_t entries;
	uint32_t flags;
	uint64_t user_handle;
	struct event_queue *events, *channel; /* either may be NULL */
};

int cq_create(struct context *context, const struct cq_request *request, const struct udata *udata,
	      struct cq **result);
int cq_resize(struct cq *cq, uint32_t entries, const struct udata *udata);
