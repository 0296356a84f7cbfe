/* Resource tracking: what all processes have on a device, for whoever lists it. */
#pragma once

#include "nic/fabric/cm.h"
#include "nic/fabric/device.h"
#include "nic/fabric/records.h"

/* Between these two no record comes or goes, and readers of all processes take turns. */
void tracking_lock(void);
void tracking_unlock(void);

/* The rest need the lock. A listing starts by dropping what dead processes have left. */
void tracking_refresh(void);

uint32_t tracked_count(const struct fabric_device *device, enum resource_type type);

/* The first record of the type whose number is at least `*id`, which becomes its number. */
const void *tracked_from(const struct fabric_device *device, enum resource_type type, uint32_t *id);

/* The first QP that uses the SRQ and has at least this number. */
const struct qp_record *tracked_srq_user_from(const struct srq_record *srq, uint32_t number);

pid_t tracked_owner(const struct resource *resource);
