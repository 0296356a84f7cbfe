/* The kernel's three counters commands. */
#include "lib/verbs/counters.h"

#include <errno.h>

#include <rdma/ib_user_ioctl_cmds.h>

int command_create_counters(const struct uverbs_file *file, uint32_t comp_mask,
			    struct command_buffer *driver, uint32_t *handle)
{
	struct command_buffer command;

	if (comp_mask)
		return EOPNOTSUPP;
	command_init(&command, UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_CREATE, driver);

	const struct ib_uverbs_attr *created =
		command_new_object(&command, UVERBS_ATTR_CREATE_COUNTERS_HANDLE);
	int err = command_execute(file, &command);

	if (!err)
		*handle = created->data;
	return err;
}

int command_read_counters(const struct uverbs_file *file, uint32_t handle, uint64_t *values,
			  uint32_t count, uint32_t flags, struct command_buffer *driver)
{
	struct command_buffer command;

	command_init(&command, UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_READ, driver);
	command_object(&command, UVERBS_ATTR_READ_COUNTERS_HANDLE, handle);
	command_out(&command, UVERBS_ATTR_READ_COUNTERS_BUFF, values, count * sizeof(*values));
	command_in_u32(&command, UVERBS_ATTR_READ_COUNTERS_FLAGS, flags);
	return command_execute(file, &command);
}

int command_destroy_counters(const struct uverbs_file *file, uint32_t handle)
{
	struct command_buffer command;

	command_init(&command, UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_DESTROY, NULL);
	command_object(&command, UVERBS_ATTR_DESTROY_COUNTERS_HANDLE, handle);
	return command_execute_destroy(file, &command);
}
