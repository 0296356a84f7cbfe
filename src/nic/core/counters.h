#pragma once

#include "nic/core/driver.h"

int counters_create(struct context *context, struct counters **result);

/* Adds into `values`. Needs no lock. EINVAL while no flow is bound to the object. */
int counters_read(struct counters *counters, uint64_t *values, uint32_t count, uint32_t flags);
