/* Doorbell pages, which libmlx5 calls UARs. */
#include "nic/core/doorbell.h"

#include <rdma/mlx5_user_ioctl_cmds.h>

#include "nic/abi/uverbs/api.h"

static const struct attribute alloc_attributes[] = {
	{ MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, ATTR_NEW_OBJECT, ATTR_REQUIRED,
	  .type = OBJECT_DOORBELL_PAGE },
	{ MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE, ATTR_CONSTANT, ATTR_REQUIRED, .size = 0 },
	{ MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, ATTR_OUT, ATTR_REQUIRED, .size = 8 },
	{ MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, ATTR_OUT, ATTR_REQUIRED, .size = 4 },
	{ MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, ATTR_OUT, ATTR_REQUIRED, .size = 4 },
	{ 0 },
};

static int alloc_page(struct call *call)
{
	uint64_t type = call_number(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE);
	struct doorbell_page *page;
	int error = doorbell_page_alloc(call->context, type, &page);

	if (error)
		return error;
	call_output(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, &page->offset,
		    sizeof(page->offset));
	call_output(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, &page->length,
		    sizeof(page->length));
	call_output(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, &page->id, sizeof(page->id));
	return 0;
}

static const struct attribute destroy_attributes[] = {
	{ MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE, ATTR_OLD_OBJECT, ATTR_REQUIRED,
	  .type = OBJECT_DOORBELL_PAGE },
	{ 0 },
};

static const struct method methods[] = {
	{
		.id = MLX5_IB_METHOD_UAR_OBJ_ALLOC,
		.attributes = alloc_attributes,
		.handler = alloc_page,
		.needs = DRIVER_OP(alloc_doorbell_page),
	},
	{ .id = MLX5_IB_METHOD_UAR_OBJ_DESTROY, .attributes = destroy_attributes },
	{ 0 },
};

const struct interface doorbell_interface = { .methods = methods };
