/* For the files of this folder: the asking side of engine/qp/status.h. */
#pragma once

#include <stdbool.h>

#include "nic/fabric/resource.h"

/*
 * Asks the processes that own a resource of that type, and waits until each has answered, has died
 * or is seen to be stopped, for at most a second. Gives the number of the request.
 */
uint32_t ask_for_status(enum resource_type type);

static inline bool is_since(uint32_t answered, uint32_t request)
{
	return (int32_t)(answered - request) >= 0;
}
