/* Builds and sends uverbs ioctl commands. */
#include "lib/verbs/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#define MAX_REQUEST 4096 /* the kernel takes a page */
#define MAX_SENT_ATTRS                                                                             \
	((MAX_REQUEST - sizeof(struct ib_uverbs_ioctl_hdr)) / sizeof(struct ib_uverbs_attr))

void command_init(struct command_buffer *command, uint16_t object, uint16_t method,
		  struct command_buffer *driver)
{
	*command = (struct command_buffer){ .object = object, .method = method, .next = driver };
	if (driver && (driver->object != object || driver->method != method))
		command->error = EINVAL;
}

static struct ib_uverbs_attr *add_attr(struct command_buffer *command, uint16_t id, size_t size,
				       uint64_t data)
{
	if (command->count == COMMAND_MAX_ATTRS || size > UINT16_MAX) {
		command->error = EINVAL;
		return &command->overflow;
	}

	struct ib_uverbs_attr *attr = &command->attrs[command->count++];

	*attr = (struct ib_uverbs_attr){
		.attr_id = id,
		.len = size,
		.flags = UVERBS_ATTR_F_MANDATORY,
		.data = data,
	};
	return attr;
}

struct ib_uverbs_attr *command_in(struct command_buffer *command, uint16_t id, const void *data,
				  size_t size)
{
	uint64_t word = 0;

	if (size > sizeof(word))
		word = (uintptr_t)data;
	else if (size)
		memcpy(&word, data, size);
	return add_attr(command, id, size, word);
}

struct ib_uverbs_attr *command_in_u32(struct command_buffer *command, uint16_t id, uint32_t value)
{
	return command_in(command, id, &value, sizeof(value));
}

struct ib_uverbs_attr *command_in_u64(struct command_buffer *command, uint16_t id, uint64_t value)
{
	return command_in(command, id, &value, sizeof(value));
}

struct ib_uverbs_attr *command_out(struct command_buffer *command, uint16_t id, void *data,
				   size_t size)
{
	return add_attr(command, id, size, (uintptr_t)data);
}

struct ib_uverbs_attr *command_object(struct command_buffer *command, uint16_t id, uint32_t handle)
{
	return add_attr(command, id, 0, handle);
}

struct ib_uverbs_attr *command_new_object(struct command_buffer *command, uint16_t id)
{
	return add_attr(command, id, 0, 0);
}

int command_execute(const struct uverbs_file *file, struct command_buffer *command)
{
	union {
		struct ib_uverbs_ioctl_hdr header;
		uint8_t bytes[MAX_REQUEST];
	} request;
	struct ib_uverbs_attr *attrs = request.header.attrs;
	size_t count = 0;

	request.header = (struct ib_uverbs_ioctl_hdr){
		.object_id = command->object,
		.method_id = command->method,
		.driver_id = file->driver_id,
	};
	for (const struct command_buffer *part = command; part; part = part->next) {
		if (part->error)
			return part->error;
		if (count + part->count > MAX_SENT_ATTRS)
			return EINVAL;
		memcpy(attrs + count, part->attrs, part->count * sizeof(*attrs));
		count += part->count;
	}
	request.header.num_attrs = count;
	request.header.length = sizeof(request.header) + count * sizeof(*attrs);
	if (ioctl(file->fd, RDMA_VERBS_IOCTL, &request))
		return errno;
	for (struct command_buffer *part = command; part; part = part->next) {
		memcpy(part->attrs, attrs, part->count * sizeof(*attrs));
		attrs += part->count;
	}
	return 0;
}

static bool is_switched_on(const char *variable)
{
	const char *value = getenv(variable);

	return value && strcmp(value, "0") != 0;
}

int command_execute_destroy(const struct uverbs_file *file, struct command_buffer *command)
{
	int err = command_execute(file, command);

	if (err == EIO && (is_switched_on("RDMAV_ALLOW_DISASSOC_DESTROY") ||
			   is_switched_on("MLX4_DEVICE_FATAL_CLEANUP")))
		return 0;
	return err;
}
