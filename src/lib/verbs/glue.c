/* The verbs that counting needs, with or without counters in the verbs headers. */
#include "lib/verbs/glue.h"

#include <errno.h>
#include <string.h>

#include "lib/error.h"

static struct ibv_counters *no_counters(struct ibv_context *device, const char *reason)
{
	errno = error_set(ENOTSUP, "flow counters are not supported on %s: %s",
			  device->device->name, reason);
	return NULL;
}

#ifdef HAVE_IBV_COUNTERS

static struct ibv_counters *create_counters(struct ibv_context *device)
{
	struct ibv_counters_init_attr attr = { 0 };
	struct ibv_counters *counters = ibv_create_counters(device, &attr);
	int err = errno;

	if (counters)
		return counters;
	if (err == EOPNOTSUPP)
		return no_counters(device, "its verbs provider has none; mlx5 does");
	if (err == EPROTONOSUPPORT || err == ENOTTY)
		return no_counters(device,
				   "its kernel driver has none; mlx5 does since Linux 4.18");
	errno = error_set(err, "cannot create counters on %s: %s", device->device->name,
			  strerror(err));
	return NULL;
}

static int destroy_counters(struct ibv_counters *counters)
{
	return ibv_destroy_counters(counters);
}

static int attach_counters(struct ibv_counters *counters, enum counter_point point, uint32_t index)
{
	struct ibv_counter_attach_attr attr = {
		.counter_desc = point == POINT_PACKETS ? IBV_COUNTER_PACKETS : IBV_COUNTER_BYTES,
		.index = index,
	};

	return ibv_attach_counters_point_flow(counters, &attr, NULL);
}

static int query_counters(struct ibv_counters *counters, uint64_t *values, uint32_t count,
			  bool prefer_cached)
{
	return ibv_read_counters(counters, values, count,
				 prefer_cached ? IBV_READ_COUNTERS_ATTR_PREFER_CACHED : 0);
}

static struct ibv_flow *create_counted_flow(struct ibv_qp *qp, struct flow_request *request,
					    struct ibv_counters *counters)
{
	const struct ibv_flow_spec_counter_action spec = {
		.type = IBV_FLOW_SPEC_ACTION_COUNT,
		.size = sizeof(spec),
		.counters = counters,
	};

	flow_request_add(request, &spec, sizeof(spec));
	return ibv_create_flow(qp, &request->attr);
}

#else
#pragma GCC diagnostic ignored "-Wunused-parameter"

static struct ibv_counters *create_counters(struct ibv_context *device)
{
	return no_counters(device, "librtally was built with verbs headers that have none; "
				   "rebuild it with rdma-core 19 or later");
}

static int destroy_counters(struct ibv_counters *counters)
{
	return ENOTSUP;
}

static int attach_counters(struct ibv_counters *counters, enum counter_point point, uint32_t index)
{
	return ENOTSUP;
}

static int query_counters(struct ibv_counters *counters, uint64_t *values, uint32_t count,
			  bool prefer_cached)
{
	return ENOTSUP;
}

static struct ibv_flow *create_counted_flow(struct ibv_qp *qp, struct flow_request *request,
					    struct ibv_counters *counters)
{
	errno = ENOTSUP;
	return NULL;
}

#endif

static int destroy_flow(struct ibv_flow *flow)
{
	return ibv_destroy_flow(flow);
}

const struct verbs_glue glue = {
	.alloc_pd = ibv_alloc_pd,
	.dealloc_pd = ibv_dealloc_pd,
	.create_cq = ibv_create_cq,
	.destroy_cq = ibv_destroy_cq,
	.create_qp = ibv_create_qp,
	.destroy_qp = ibv_destroy_qp,
	.create_counters = create_counters,
	.destroy_counters = destroy_counters,
	.attach_counters = attach_counters,
	.query_counters = query_counters,
	.create_counted_flow = create_counted_flow,
	.destroy_flow = destroy_flow,
};
