/*
 * The verbs that counting needs, as one table. The counters verbs are inline functions that older
 * headers lack, so they are wrapped here, and the rest of the library builds either way.
 */
#pragma once

#include <infiniband/verbs.h>

#include "lib/rules/specs.h"

struct ibv_counters;

enum counter_point {
	POINT_PACKETS,
	POINT_BYTES,
	POINT_COUNT,
};

/* Failures are those of the verbs: NULL and errno, or a positive errno. */
struct verbs_glue {
	struct ibv_pd *(*alloc_pd)(struct ibv_context *device);
	int (*dealloc_pd)(struct ibv_pd *pd);
	struct ibv_cq *(*create_cq)(struct ibv_context *device, int entries, void *cq_context,
				    struct ibv_comp_channel *channel, int vector);
	int (*destroy_cq)(struct ibv_cq *cq);
	struct ibv_qp *(*create_qp)(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
	int (*destroy_qp)(struct ibv_qp *qp);

	/* Also sets rtally_error(). ENOTSUP: the headers, provider or kernel lack counters. */
	struct ibv_counters *(*create_counters)(struct ibv_context *device);
	int (*destroy_counters)(struct ibv_counters *counters);
	int (*attach_counters)(struct ibv_counters *counters, enum counter_point point,
			       uint32_t index);
	int (*query_counters)(struct ibv_counters *counters, uint64_t *values, uint32_t count,
			      bool prefer_cached);

	/* Adds the COUNT spec to the request. */
	struct ibv_flow *(*create_counted_flow)(struct ibv_qp *qp, struct flow_request *request,
						struct ibv_counters *counters);
	int (*destroy_flow)(struct ibv_flow *flow);
};

extern const struct verbs_glue glue;
