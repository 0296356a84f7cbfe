/* Device memory. */
#include "nic/core/dm.h"

#include <errno.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#include "nic/abi/uverbs/api.h"
#include "nic/util/log.h"

/* Each allocation starts on a page of its own. */
static const uint64_t offset_in_page;

static const struct attribute alloc_attributes[] = {
	{ UVERBS_ATTR_ALLOC_DM_HANDLE, ATTR_NEW_OBJECT, ATTR_REQUIRED, .type = UVERBS_OBJECT_DM },
	{ UVERBS_ATTR_ALLOC_DM_LENGTH, ATTR_IN, ATTR_REQUIRED, .size = sizeof(uint64_t) },
	{ UVERBS_ATTR_ALLOC_DM_ALIGNMENT, ATTR_IN, ATTR_REQUIRED, .size = sizeof(uint32_t) },
	{ MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, ATTR_OUT, ATTR_REQUIRED,
	  .size = sizeof(uint64_t) },
	{ MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX, ATTR_OUT, ATTR_OPTIONAL,
	  .size = sizeof(uint16_t) },
	{ MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE, ATTR_CONSTANT, .required = ATTR_OPTIONAL },
	{ 0 },
};

static int alloc_dm(struct call *call)
{
	struct dm *dm;
	int error;

	if (call_number(call, MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE) != MLX5_IB_UAPI_DM_TYPE_MEMIC)
		return nic_refuse(EOPNOTSUPP, "there is no device memory for steering tables");
	error = dm_alloc(call->context, call_number(call, UVERBS_ATTR_ALLOC_DM_LENGTH),
			 call_number(call, UVERBS_ATTR_ALLOC_DM_ALIGNMENT), &dm);
	if (error)
		return error;
	call_output(call, MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, &offset_in_page,
		    sizeof(uint64_t));
	call_output(call, MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX, &dm->page_index, sizeof(uint16_t));
	return 0;
}

static const struct attribute query_attributes[] = {
	{ MLX5_IB_ATTR_QUERY_DM_REQ_HANDLE, ATTR_OBJECT, ATTR_REQUIRED, .type = UVERBS_OBJECT_DM },
	{ MLX5_IB_ATTR_QUERY_DM_RESP_START_OFFSET, ATTR_OUT, ATTR_REQUIRED,
	  .size = sizeof(uint64_t) },
	{ MLX5_IB_ATTR_QUERY_DM_RESP_PAGE_INDEX, ATTR_OUT, ATTR_REQUIRED,
	  .size = sizeof(uint16_t) },
	{ MLX5_IB_ATTR_QUERY_DM_RESP_LENGTH, ATTR_OUT, ATTR_REQUIRED, .size = sizeof(uint64_t) },
	{ 0 },
};

/* For ibv_import_dm(). */
static int query_dm(struct call *call)
{
	const struct dm *dm = call_object(call, MLX5_IB_ATTR_QUERY_DM_REQ_HANDLE);

	call_output(call, MLX5_IB_ATTR_QUERY_DM_RESP_START_OFFSET, &offset_in_page,
		    sizeof(uint64_t));
	call_output(call, MLX5_IB_ATTR_QUERY_DM_RESP_PAGE_INDEX, &dm->page_index, sizeof(uint16_t));
	call_output(call, MLX5_IB_ATTR_QUERY_DM_RESP_LENGTH, &dm->length, sizeof(uint64_t));
	return 0;
}

static const struct attribute free_attributes[] = {
	{ UVERBS_ATTR_FREE_DM_HANDLE, ATTR_OLD_OBJECT, ATTR_REQUIRED, .type = UVERBS_OBJECT_DM },
	{ 0 },
};

static const struct method methods[] = {
	{
		.id = UVERBS_METHOD_DM_ALLOC,
		.attributes = alloc_attributes,
		.handler = alloc_dm,
		.needs = DRIVER_OP(alloc_dm),
	},
	{ .id = UVERBS_METHOD_DM_FREE, .attributes = free_attributes },
	{ .id = MLX5_IB_METHOD_DM_QUERY, .attributes = query_attributes, .handler = query_dm },
	{ 0 },
};

const struct interface dm_interface = { .methods = methods };
