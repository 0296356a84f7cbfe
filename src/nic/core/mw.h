#pragma once

#include "nic/core/driver.h"

int mw_alloc(struct pd *pd, enum ibv_mw_type type, const struct udata *udata, struct mw **result);
