#pragma once

#include "nic/core/driver.h"

/* `type` is a kind of mapping that the driver knows. */
int doorbell_page_alloc(struct context *context, uint64_t type, struct doorbell_page **result);
