#pragma once

#include "nic/core/driver.h"

int pd_alloc(struct context *context, const struct udata *udata, struct pd **result);
