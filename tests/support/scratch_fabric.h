/* cmocka fixtures: a fabric of the test's own, which the process has joined. */
#pragma once

#include "support/unit.h"

int scratch_fabric_open(void **state);
int scratch_fabric_close(void **state);

/* In a child: joins the same fabric as a process of its own, or exits. */
void scratch_fabric_rejoin(void);
