/* The uverbs ioctl itself: every check that Linux makes on it, with commands built by hand. */
#include <fcntl.h>
#include <pthread.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/endpoint.h"

#define MOST_ATTRIBUTES 254
#define UNKNOWN_ID 0x7ff
#define UNUSED_HANDLE 1000

static struct endpoint host;

/* One command at a time, with room for one attribute too many. */
static struct ib_uverbs_ioctl_hdr *command;

static void begin(uint16_t object, uint16_t method)
{
	*command = (struct ib_uverbs_ioctl_hdr){
		.length = sizeof(*command),
		.object_id = object,
		.method_id = method,
		.driver_id = RDMA_DRIVER_MLX5,
	};
}

static struct ib_uverbs_attr *add(uint16_t id, uint16_t length, uint64_t data)
{
	struct ib_uverbs_attr *attribute = &command->attrs[command->num_attrs++];

	*attribute = (struct ib_uverbs_attr){ id, length, UVERBS_ATTR_F_MANDATORY, .data = data };
	command->length += sizeof(*attribute);
	return attribute;
}

static struct ib_uverbs_attr *add_pointer(uint16_t id, const void *data, uint16_t length)
{
	return add(id, length, (uintptr_t)data);
}

static int send_to(int fd)
{
	return ioctl(fd, RDMA_VERBS_IOCTL, command) ? errno : 0;
}

static int send_command(void)
{
	return send_to(host.context->cmd_fd);
}

static uint32_t pd_number;

/* A small method that works: a handle, then an output of four bytes. */
static void begin_query_pd(void)
{
	begin(UVERBS_OBJECT_PD, MLX5_IB_METHOD_PD_QUERY);
	add(MLX5_IB_ATTR_QUERY_PD_HANDLE, 0, host.pd->handle);
	add_pointer(MLX5_IB_ATTR_QUERY_PD_RESP_PDN, &pd_number, sizeof(pd_number));
}

static void begin_alloc_page(void)
{
	static uint64_t offset;
	static uint32_t length, id;

	begin(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC);
	add(MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, 0, UNUSED_HANDLE);
	add(MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE, 8, 0);
	add_pointer(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, &offset, sizeof(offset));
	add_pointer(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, &length, sizeof(length));
	add_pointer(MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, &id, sizeof(id));
}

static void begin_write(uint32_t id)
{
	begin(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE);
	add(UVERBS_ATTR_WRITE_CMD, 8, id);
}

static void checks_the_request_and_the_header(void **state)
{
	int fd = host.context->cmd_fd;

	begin_query_pd();
	assert_int_equal(send_command(), 0);
	assert_int_equal(ioctl(fd, RDMA_VERBS_IOCTL + 1, command), -1);
	assert_int_equal(errno, ENOTTY);
	assert_int_equal(ioctl(fd, RDMA_VERBS_IOCTL, NULL), -1);
	assert_int_equal(errno, EFAULT);
	assert_int_equal(write(fd, command, command->length), -1);

	/* Each fault is added to those after it, which shows their order. */
	command->method_id = UNKNOWN_ID;
	assert_int_equal(send_command(), EPROTONOSUPPORT);
	command->driver_id = RDMA_DRIVER_RXE;
	assert_int_equal(send_command(), EINVAL);
	command->reserved2 = 1;
	assert_int_equal(send_command(), EPROTONOSUPPORT);
	command->length++;
	assert_int_equal(send_command(), EINVAL);

	begin_query_pd();
	command->reserved1 = 1;
	assert_int_equal(send_command(), EPROTONOSUPPORT);
	begin_query_pd();
	command->object_id = UNKNOWN_ID;
	assert_int_equal(send_command(), EPROTONOSUPPORT);
}

static void skips_unknown_attributes_up_to_a_page(void **state)
{
	begin_query_pd();
	while (command->num_attrs < MOST_ATTRIBUTES)
		add(UNKNOWN_ID, 100, 0)->flags = 0x100;
	assert_int_equal(send_command(), 0);
	add(UNKNOWN_ID, 0, 0)->flags = 0;
	assert_int_equal(send_command(), EINVAL);

	begin_query_pd();
	add(UNKNOWN_ID, 0, 0);
	assert_int_equal(send_command(), EPROTONOSUPPORT);
}

static void the_first_bad_attribute_wins(void **state)
{
	begin_query_pd();
	add(MLX5_IB_ATTR_QUERY_PD_HANDLE, 0, host.pd->handle);
	add(UNKNOWN_ID, 0, 0);
	assert_int_equal(send_command(), EINVAL);
	command->attrs[0].data = UNUSED_HANDLE;
	assert_int_equal(send_command(), ENOENT);
}

static void checks_sizes_and_reserved_fields(void **state)
{
	for (uint16_t length = 0; length <= 8; length++) {
		begin_query_pd();
		command->attrs[1].len = length;
		assert_int_equal(send_command(), length == 4 ? 0 : EINVAL);
		begin_alloc_page();
		command->attrs[1].len = length;
		command->attrs[2].data = 0;
		assert_int_equal(send_command(), length == 8 ? EFAULT : EINVAL);
	}
	for (size_t i = 0; i < 2; i++) {
		begin_query_pd();
		command->attrs[i].attr_data.reserved = 1;
		assert_int_equal(send_command(), EINVAL);
	}
}

static void flags_take_four_or_eight_bytes(void **state)
{
	struct ib_uverbs_gid_entry entry;
	struct ib_uverbs_attr *flags;

	begin(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY);
	add(UVERBS_ATTR_QUERY_GID_ENTRY_PORT, 8, PORT);
	add(UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX, 8, 0);
	add_pointer(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, &entry, sizeof(entry));
	flags = add(UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS, 0, 0);
	for (; flags->len <= 9; flags->len++)
		assert_int_equal(send_command(), flags->len == 4 || flags->len == 8 ? 0 : EINVAL);
	flags->len = 8;
	flags->data = UINT64_C(1) << 40;
	assert_int_equal(send_command(), EINVAL);
}

/* The next attribute gives ENOENT, once the tail has passed. */
static void an_extensible_input_may_end_in_zeroes(void **state)
{
	uint8_t cap[sizeof(struct ib_uverbs_qp_cap) + 8] = { 0 };
	struct ib_uverbs_attr *attribute;

	begin(UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE);
	attribute = add_pointer(UVERBS_ATTR_CREATE_QP_CAP, cap, sizeof(cap));
	add(UVERBS_ATTR_CREATE_QP_PD_HANDLE, 0, UNUSED_HANDLE);
	assert_int_equal(send_command(), ENOENT);
	cap[sizeof(cap) - 1] = 1;
	assert_int_equal(send_command(), EOPNOTSUPP);
	attribute->data = 0;
	assert_int_equal(send_command(), EOPNOTSUPP);
	attribute->len = sizeof(struct ib_uverbs_qp_cap) - 1;
	assert_int_equal(send_command(), EINVAL);
}

static void checks_handles(void **state)
{
	struct ib_uverbs_attr *handle = &command->attrs[0];

	begin_query_pd();
	handle->len = 4;
	assert_int_equal(send_command(), EINVAL);
	handle->len = 0;
	handle->data_s64 = -1;
	assert_int_equal(send_command(), EINVAL);
	handle->data = UINT64_C(1) << 32 | host.pd->handle;
	assert_int_equal(send_command(), ENOENT);
	handle->data = host.cq->handle;
	assert_int_equal(send_command(), EINVAL);

	begin(UVERBS_OBJECT_PD, MLX5_IB_METHOD_PD_QUERY);
	add(MLX5_IB_ATTR_QUERY_PD_HANDLE, 0, host.pd->handle);
	assert_int_equal(send_command(), EINVAL);

	begin(UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY);
	add(UVERBS_ATTR_DESTROY_PD_HANDLE, 0, host.pd->handle);
	assert_int_equal(send_command(), EBUSY);
}

static void checks_descriptors(void **state)
{
	struct ib_uverbs_attr *channel;

	begin(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE);
	channel = add(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, 0, host.context->async_fd);
	assert_int_equal(send_command(), EBADF);
	channel->data_s64 = -1;
	assert_int_equal(send_command(), EBADF);
	channel->data = UINT64_C(1) << 32;
	assert_int_equal(send_command(), EINVAL);
}

static void objects_need_a_context_and_there_is_only_one(void **state)
{
	int fd = open("/dev/infiniband/uverbs0", O_RDWR);

	assert_int_not_equal(fd, -1);
	begin_alloc_page();
	assert_int_equal(send_to(fd), EINVAL);
	begin(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT);
	assert_int_equal(send_to(fd), 0);
	assert_int_equal(send_to(fd), EINVAL);
	begin_alloc_page();
	assert_int_equal(send_to(fd), 0);
	assert_int_equal(command->attrs[0].data, 0);
	close(fd);
}

static void marks_outputs_and_takes_back_a_failed_object(void **state)
{
	uint64_t handle;

	begin_alloc_page();
	command->attrs[4].data = 0;
	assert_int_equal(send_command(), EFAULT);
	handle = command->attrs[0].data;
	assert_int_not_equal(handle, UNUSED_HANDLE);

	begin_alloc_page();
	assert_int_equal(send_command(), 0);
	assert_int_equal(command->attrs[0].data, handle);
	for (size_t i = 0; i < command->num_attrs; i++)
		assert_int_equal(!!(command->attrs[i].flags & UVERBS_ATTR_F_VALID_OUTPUT), i >= 2);
}

static void the_lowest_free_handle_goes_first(void **state)
{
	enum {
		COUNT = 500
	};
	struct ibv_pd *pds[COUNT];
	uint32_t first;

	for (size_t i = 0; i < COUNT; i++)
		pds[i] = ibv_alloc_pd(host.context);
	first = pds[0]->handle;
	srandom(1);
	for (int round = 0; round < 20; round++) {
		for (int i = 0; i < COUNT / 2; i++) {
			struct ibv_pd **pd = &pds[random() % COUNT];

			assert_int_equal(*pd ? ibv_dealloc_pd(*pd) : 0, 0);
			*pd = NULL;
		}
		for (size_t i = 0; i < COUNT; i++) {
			pds[i] = pds[i] ? pds[i] : ibv_alloc_pd(host.context);
			assert_int_equal(pds[i]->handle, first + i);
		}
	}
	for (size_t i = 0; i < COUNT; i++)
		assert_int_equal(ibv_dealloc_pd(pds[i]), 0);
}

static void checks_write_commands(void **state)
{
	struct ib_uverbs_ex_query_device_resp response;
	struct ib_uverbs_attr *in, *out;
	uint64_t request[2] = { 0 };

	begin_write(IB_USER_VERBS_CMD_QUERY_DEVICE);
	assert_int_equal(send_command(), ENOSPC);
	begin_write(IB_USER_VERBS_CMD_POST_SEND);
	assert_int_equal(send_command(), EOPNOTSUPP);
	begin_write(0x100);
	assert_int_equal(send_command(), EINVAL);

	begin_write(IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE);
	in = add_pointer(UVERBS_ATTR_CORE_IN, request, sizeof(request));
	out = add_pointer(UVERBS_ATTR_CORE_OUT, &response, sizeof(response.base));
	assert_int_equal(send_command(), ENOSPC);
	out->len = sizeof(response);
	assert_int_equal(send_command(), 0);
	request[1] = 1;
	assert_int_equal(send_command(), EOPNOTSUPP);
	in->data = 0;
	assert_int_equal(send_command(), EFAULT);
	in->len = 4;
	assert_int_equal(send_command(), ENOSPC);
	in->len = 8;
	out->data = 0;
	assert_int_equal(send_command(), EFAULT);
}

static void an_output_is_cut_to_its_room(void **state)
{
	const uint16_t room = offsetof(struct ib_uverbs_ex_query_device_resp, timestamp_mask);
	struct ib_uverbs_ex_query_device_resp response;
	struct ib_uverbs_attr *driver_output;
	uint8_t vendor[1024];

	memset(&response, 0xff, sizeof(response));
	memset(vendor, 0xff, sizeof(vendor));
	begin_write(IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE);
	add(UVERBS_ATTR_CORE_IN, 8, 0);
	add_pointer(UVERBS_ATTR_CORE_OUT, &response, room);
	driver_output = add_pointer(UVERBS_ATTR_UHW_OUT, vendor, sizeof(vendor) - 1);
	assert_int_equal(send_command(), 0);
	assert_int_equal(response.response_length, room);
	assert_int_equal(response.timestamp_mask, UINT64_MAX);
	assert_true(driver_output->flags & UVERBS_ATTR_F_VALID_OUTPUT);
	assert_int_equal(vendor[sizeof(vendor) - 2], 0);
	assert_int_equal(vendor[sizeof(vendor) - 1], 0xff);
}

static void *send_when_cancelled(void *fd)
{
	pthread_cancel(pthread_self());
	return send_to(*(int *)fd) ? NULL : fd;
}

/* In a new process, making the context also starts a thread and waits for it. */
static void get_context_when_cancelled(void *unused)
{
	int fd = open("/dev/infiniband/uverbs0", O_RDWR);
	pthread_t thread;
	void *result;

	begin(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT);
	pthread_create(&thread, NULL, send_when_cancelled, &fd);
	pthread_join(thread, &result);
	assert_ptr_equal(result, &fd);
}

static void a_command_is_no_cancellation_point(void **state)
{
	expect_child_success(start_child(get_context_when_cancelled, NULL));
}

static int set_up(void **state)
{
	command = malloc(sizeof(*command) + (MOST_ATTRIBUTES + 1) * sizeof(*command->attrs));
	endpoint_open(&host, 0);
	return 0;
}

static int tear_down(void **state)
{
	endpoint_close(&host);
	free(command);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(checks_the_request_and_the_header),
		cmocka_unit_test(skips_unknown_attributes_up_to_a_page),
		cmocka_unit_test(the_first_bad_attribute_wins),
		cmocka_unit_test(checks_sizes_and_reserved_fields),
		cmocka_unit_test(flags_take_four_or_eight_bytes),
		cmocka_unit_test(an_extensible_input_may_end_in_zeroes),
		cmocka_unit_test(checks_handles),
		cmocka_unit_test(checks_descriptors),
		cmocka_unit_test(objects_need_a_context_and_there_is_only_one),
		cmocka_unit_test(marks_outputs_and_takes_back_a_failed_object),
		cmocka_unit_test(the_lowest_free_handle_goes_first),
		cmocka_unit_test(checks_write_commands),
		cmocka_unit_test(an_output_is_cut_to_its_room),
		cmocka_unit_test(a_command_is_no_cancellation_point),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
