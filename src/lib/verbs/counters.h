/* The kernel's three counters commands. `driver` is NULL or a buffer of driver attributes. */
#pragma once

#include "lib/verbs/command.h"

/* No bit of `comp_mask` is defined yet: any is EOPNOTSUPP. */
int command_create_counters(const struct uverbs_file *file, uint32_t comp_mask,
			    struct command_buffer *driver, uint32_t *handle);

int command_read_counters(const struct uverbs_file *file, uint32_t handle, uint64_t *values,
			  uint32_t count, uint32_t flags, struct command_buffer *driver);

int command_destroy_counters(const struct uverbs_file *file, uint32_t handle);
