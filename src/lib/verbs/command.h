/*
 * Builds uverbs ioctl commands. A mistake in adding an attribute is remembered, and comes back
 * when the command is executed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rdma/rdma_user_ioctl_cmds.h>

#define COMMAND_MAX_ATTRS 16 /* in one buffer */

/* An open uverbs file, and the RDMA_DRIVER_* id that the kernel expects on it. */
struct uverbs_file {
	int fd;
	uint32_t driver_id;
};

struct command_buffer {
	uint16_t object;
	uint16_t method;
	int error;
	struct command_buffer *next; /* a driver's attributes, sent with these */
	size_t count;
	struct ib_uverbs_attr attrs[COMMAND_MAX_ATTRS];
	struct ib_uverbs_attr overflow; /* handed out when the others have run out */
};

/* `driver` is NULL, or a buffer for the same object and method. */
void command_init(struct command_buffer *command, uint16_t object, uint16_t method,
		  struct command_buffer *driver);

/*
 * Each adds a mandatory attribute and returns it, never NULL. Input of more than eight bytes, and
 * all output, must stay in place until the command is executed.
 */
struct ib_uverbs_attr *command_in(struct command_buffer *command, uint16_t id, const void *data,
				  size_t size);
struct ib_uverbs_attr *command_in_u32(struct command_buffer *command, uint16_t id, uint32_t value);
struct ib_uverbs_attr *command_in_u64(struct command_buffer *command, uint16_t id, uint64_t value);
struct ib_uverbs_attr *command_out(struct command_buffer *command, uint16_t id, void *data,
				   size_t size);
struct ib_uverbs_attr *command_object(struct command_buffer *command, uint16_t id, uint32_t handle);
/* After execution, the attribute's `data` is the new handle. */
struct ib_uverbs_attr *command_new_object(struct command_buffer *command, uint16_t id);

/* Lets a kernel that does not know the attribute skip it. */
static inline void attr_make_optional(struct ib_uverbs_attr *attr)
{
	attr->flags &= ~UVERBS_ATTR_F_MANDATORY;
}

/* Sends the buffer and those linked to it as one ioctl, and updates their attributes. */
int command_execute(const struct uverbs_file *file, struct command_buffer *command);

/* The same for a destroy method. EIO, from a device that has gone, is success if the user has
 * asked libibverbs for that. */
int command_execute_destroy(const struct uverbs_file *file, struct command_buffer *command);
