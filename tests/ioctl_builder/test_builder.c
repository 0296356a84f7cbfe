/* What the ioctl builder puts on the wire, with this file standing in for the kernel. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include <rdma/ib_user_ioctl_cmds.h>

#include "lib/verbs/counters.h"
#include "support/unit.h"

#define NEW_HANDLE 77

static const struct uverbs_file file = { .fd = -1, .driver_id = 5 };

static struct {
	int result;
	unsigned int calls;
	struct ib_uverbs_attr attrs[2 * COMMAND_MAX_ATTRS];
	struct ib_uverbs_ioctl_hdr header;
} kernel;

int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);

	struct ib_uverbs_ioctl_hdr *header = va_arg(arguments, void *);

	va_end(arguments);
	assert_int_equal(request, RDMA_VERBS_IOCTL);
	kernel.calls++;
	kernel.header = *header;
	memcpy(kernel.attrs, header->attrs, header->num_attrs * sizeof(*header->attrs));
	header->attrs[0].data = NEW_HANDLE;
	header->attrs[header->num_attrs - 1].flags |= UVERBS_ATTR_F_VALID_OUTPUT;
	errno = kernel.result;
	return kernel.result ? -1 : 0;
}

static int reset_kernel(void **state)
{
	memset(&kernel, 0, sizeof(kernel));
	return 0;
}

static void expect_attr(size_t index, uint16_t id, uint16_t length, uint64_t data)
{
	assert_int_equal(kernel.attrs[index].attr_id, id);
	assert_int_equal(kernel.attrs[index].len, length);
	assert_int_equal(kernel.attrs[index].data, data);
}

static void linked_buffers_travel_together_and_come_back(void **state)
{
	struct command_buffer command, driver;
	uint8_t longer[9] = { 0 }, out[4];

	command_init(&driver, 1, 2, NULL);
	command_init(&command, 1, 2, &driver);
	command_object(&command, 10, 3);
	command_in_u64(&command, 11, UINT64_MAX - 1);
	attr_make_optional(command_in(&driver, 0x1000, longer, sizeof(longer)));

	const struct ib_uverbs_attr *output = command_out(&driver, 0x1001, out, sizeof(out));

	assert_int_equal(command_execute(&file, &command), 0);
	assert_int_equal(kernel.header.length, 24 + 4 * 16);
	assert_int_equal(kernel.header.object_id, 1);
	assert_int_equal(kernel.header.method_id, 2);
	assert_int_equal(kernel.header.driver_id, file.driver_id);
	expect_attr(0, 10, 0, 3);
	expect_attr(1, 11, 8, UINT64_MAX - 1);
	expect_attr(2, 0x1000, 9, (uintptr_t)longer);
	expect_attr(3, 0x1001, 4, (uintptr_t)out);
	assert_int_equal(kernel.attrs[1].flags, UVERBS_ATTR_F_MANDATORY);
	assert_int_equal(kernel.attrs[2].flags, 0);
	assert_true(output->flags & UVERBS_ATTR_F_VALID_OUTPUT);
}

static void mistakes_stick_and_never_reach_the_kernel(void **state)
{
	struct command_buffer command, driver;
	uint32_t handle;
	uint64_t value;

	command_init(&driver, 1, 2, NULL);
	command_init(&command, 1, 2, &driver);
	for (uint16_t id = 0; id <= COMMAND_MAX_ATTRS; id++)
		attr_make_optional(command_in_u32(&driver, id, 0));
	assert_int_equal(command_execute(&file, &command), EINVAL);

	command_init(&driver, 1, 2, NULL);
	assert_int_equal(command_create_counters(&file, 0, &driver, &handle), EINVAL);
	assert_int_equal(command_create_counters(&file, 1, NULL, &handle), EOPNOTSUPP);
	assert_int_equal(command_read_counters(&file, 0, &value, 8192, 0, NULL), EINVAL);
	assert_int_equal(kernel.calls, 0);
}

static void create_gives_the_kernels_handle(void **state)
{
	uint32_t handle;

	assert_int_equal(command_create_counters(&file, 0, NULL, &handle), 0);
	assert_int_equal(kernel.header.object_id, UVERBS_OBJECT_COUNTERS);
	assert_int_equal(handle, NEW_HANDLE);
}

static void eio_on_destroy_is_success_only_when_asked_for(void **state)
{
	unsetenv("MLX4_DEVICE_FATAL_CLEANUP");
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "0", 1);
	kernel.result = EIO;
	assert_int_equal(command_destroy_counters(&file, 1), EIO);
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1);
	assert_int_equal(command_destroy_counters(&file, 1), 0);
	kernel.result = EBUSY;
	assert_int_equal(command_destroy_counters(&file, 1), EBUSY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(linked_buffers_travel_together_and_come_back, reset_kernel),
		cmocka_unit_test_setup(mistakes_stick_and_never_reach_the_kernel, reset_kernel),
		cmocka_unit_test_setup(create_gives_the_kernels_handle, reset_kernel),
		cmocka_unit_test_setup(eio_on_destroy_is_success_only_when_asked_for, reset_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
