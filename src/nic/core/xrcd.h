#pragma once

#include "nic/core/driver.h"

/* `fd` is -1, or a file that names the domain; `flags` are then O_CREAT and O_EXCL. */
int xrcd_open(struct context *context, int fd, int flags, struct xrcd **result);
