/* Flows as the kernel gets them, then frames to steer. The NIC lists every flow that it took. */
#include <rdma/ib_user_ioctl_cmds.h>
#include <rtally.h>
#include <stdlib.h>

#include "fuzz/harness.h"
#include "lib/verbs/command.h"
#include "nic/util/macros.h"
#include "support/flows.h"

#define MAX_FLOWS 32
#define MAX_FRAMES 64

/* The size is that of a value and a mask, or of an action's operand. */
static const struct spec {
	uint32_t type;
	uint16_t size;
} kinds[][6] = {
	{ { IBV_FLOW_SPEC_ETH, 32 }, { IBV_FLOW_SPEC_ACTION_TAG, 8 } },
	{ { IBV_FLOW_SPEC_IPV4, 24 }, { IBV_FLOW_SPEC_TCP, 8 }, { IBV_FLOW_SPEC_ACTION_DROP, 0 } },
	{ { IBV_FLOW_SPEC_IPV6, 80 }, { IBV_FLOW_SPEC_ESP, 16 } },
	{ { IBV_FLOW_SPEC_IPV4, 24 }, { IBV_FLOW_SPEC_GRE, 16 }, { IBV_FLOW_SPEC_MPLS, 8 } },
	{ { IBV_FLOW_SPEC_IPV4, 24 },
	  { IBV_FLOW_SPEC_UDP, 8 },
	  { IBV_FLOW_SPEC_VXLAN_TUNNEL, 8 },
	  { IBV_FLOW_SPEC_INNER | IBV_FLOW_SPEC_ETH, 32 },
	  { IBV_FLOW_SPEC_INNER | IBV_FLOW_SPEC_IPV4, 24 } },
};

static struct endpoint endpoint;
static struct uverbs_file file;

static void put_flow(const struct spec *specs, uint16_t priority)
{
	union {
		struct ib_uverbs_flow_attr attr;
		char bytes[1024];
	} flow = { .bytes = { 0 } };
	size_t size = sizeof(flow.attr);

	for (; specs->type; specs++, flow.attr.num_of_specs++) {
		struct ib_uverbs_flow_spec_hdr *header = (void *)(flow.bytes + size);

		header->type = specs->type;
		header->size = sizeof(*header) + specs->size;
		size += header->size;
	}
	flow.attr.size = size - sizeof(flow.attr);
	flow.attr.priority = priority;
	flow.attr.port = PORT;
	seed_put_chunk(flow.bytes, size);
}

void fuzz_start(void)
{
	require(join_fabric(NULL) == 0);
	raw_open(&endpoint, 0);
	file = (struct uverbs_file){ endpoint.context->cmd_fd, RDMA_DRIVER_MLX5 };
	for (size_t count = 1; count <= ARRAY_SIZE(kinds); count++) {
		seed_put_byte(count);
		for (size_t i = 1; i <= count; i++)
			put_flow(kinds[count - i], i / 2);
		seed_put_frames();
		seed_end();
	}
}

static int create_flow(struct bytes flow, uint32_t *handle)
{
	const size_t start = offsetof(struct ib_uverbs_create_flow, flow_attr);
	size_t size = MAX(start + flow.size, sizeof(struct ib_uverbs_create_flow));
	struct ib_uverbs_create_flow *request = calloc(1, size);
	struct ib_uverbs_create_flow_resp response = { 0 };
	struct command_buffer command;
	int error;

	request->qp_handle = endpoint.qp->handle;
	take(&flow, (char *)request + start, flow.size);
	command_init(&command, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, NULL);
	command_in_u64(&command, UVERBS_ATTR_WRITE_CMD,
		       IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_FLOW);
	command_in(&command, UVERBS_ATTR_CORE_IN, request, size);
	command_out(&command, UVERBS_ATTR_CORE_OUT, &response, sizeof(response));
	error = command_execute(&file, &command);
	free(request);
	*handle = response.flow_handle;
	return error;
}

static void destroy_flow(uint32_t handle)
{
	struct command_buffer command;

	command_init(&command, UVERBS_OBJECT_FLOW, UVERBS_METHOD_FLOW_DESTROY, NULL);
	command_object(&command, UVERBS_ATTR_DESTROY_FLOW_HANDLE, handle);
	require(command_execute(&file, &command) == 0);
}

static void check_list(size_t count)
{
	struct nic_flow_list list;
	char text[RTALLY_MAX_LINE];

	require(nic_list_flows(&list) == 0 && list.count == count);
	for (size_t i = 0; i < count; i++)
		require(rtally_flow_format(list.flows[i].attr, text, sizeof(text)) == 0);
	nic_free_flows(&list);
}

static void inject_rest(struct bytes input)
{
	struct frame frames[MAX_FRAMES];
	size_t count = 0;

	for (; input.size && count < MAX_FRAMES; count++) {
		struct bytes data = take_chunk(&input);

		frames[count] =
			(struct frame){ data.data, data.size, data.size, FRAME_LINK_ETHERNET };
	}
	require(nic_inject(0, frames, count, 0) == 0);
}

void fuzz_one(struct bytes input)
{
	uint32_t handles[MAX_FLOWS];
	size_t count = 0;

	for (int left = take_byte(&input) % MAX_FLOWS; left > 0; left--)
		count += create_flow(take_chunk(&input), &handles[count]) == 0;
	check_list(count);
	inject_rest(input);
	while (count)
		destroy_flow(handles[--count]);
}
