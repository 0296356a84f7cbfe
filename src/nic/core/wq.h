#pragma once

#include "nic/core/driver.h"

struct wq_request {
	struct pd *pd;
	struct cq *cq;
	struct event_queue *events;
	uint64_t user_handle;
	uint32_t flags; /* enum ib_uverbs_wq_flags */
};

int wq_create(const struct wq_request *request, const struct udata *udata, struct wq **result);

/* The same work queue may appear any number of times. */
int rwq_table_create(struct wq *const *wqs, uint32_t size, struct rwq_table **result);
