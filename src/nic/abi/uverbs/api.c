#include "nic/abi/uverbs/api.h"

#include <rdma/mlx5_user_ioctl_cmds.h>

/* The counters come first, because reading them is the one call that is made in a tight loop. */
static const struct {
	uint16_t object;
	const struct interface *interface;
} interfaces[] = {
	{ UVERBS_OBJECT_COUNTERS, &counters_interface },
	{ UVERBS_OBJECT_FLOW, &flow_interface },
	{ UVERBS_OBJECT_DEVICE, &device_interface },
	{ UVERBS_OBJECT_PD, &pd_interface },
	{ UVERBS_OBJECT_MR, &mr_interface },
	{ UVERBS_OBJECT_MW, &mw_interface },
	{ UVERBS_OBJECT_DM, &dm_interface },
	{ UVERBS_OBJECT_COMP_CHANNEL, &channel_interface },
	{ UVERBS_OBJECT_CQ, &cq_interface },
	{ UVERBS_OBJECT_QP, &qp_interface },
	{ UVERBS_OBJECT_SRQ, &srq_interface },
	{ UVERBS_OBJECT_WQ, &wq_interface },
	{ UVERBS_OBJECT_RWQ_IND_TBL, &rwq_table_interface },
	{ UVERBS_OBJECT_AH, &ah_interface },
	{ UVERBS_OBJECT_XRCD, &xrcd_interface },
	{ UVERBS_OBJECT_ASYNC_EVENT, &async_event_interface },
	{ MLX5_IB_OBJECT_UAR, &doorbell_interface },
};

static bool driver_has(const struct driver_ops *ops, size_t slot)
{
	void (*operation)(void);

	if (!slot)
		return true;
	memcpy(&operation, (const char *)ops + slot, sizeof(operation));
	return operation;
}

const struct method *method_find(const struct driver_ops *ops, uint16_t object, uint16_t id)
{
	for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++) {
		const struct method *method = interfaces[i].interface->methods;

		if (interfaces[i].object != object)
			continue;
		for (; method && method->attributes; method++) {
			if (method->id == id)
				return driver_has(ops, method->needs) ? method : NULL;
		}
	}
	return NULL;
}

const struct write_command *write_command_find(const struct driver_ops *ops, uint64_t id)
{
	for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++) {
		const struct write_command *command = interfaces[i].interface->commands;

		for (; command && command->handler; command++) {
			if (command->id == id)
				return driver_has(ops, command->needs) ? command : NULL;
		}
	}
	return NULL;
}

const char *absence_hint(uint16_t object)
{
	switch (object) {
	case MLX5_IB_OBJECT_DEVX:
		return ": there is no DevX, which libmlx5 always tries and does without";
	case MLX5_IB_OBJECT_FLOW_MATCHER:
		return ": there are no Direct Verbs flows; give DPDK the device argument "
		       "dv_flow_en=0";
	case UVERBS_OBJECT_COUNTERS:
		return ": the profile no-counters has no counters object";
	default:
		return "";
	}
}
