/* All the methods and write commands that there are. */
#pragma once

#include "nic/abi/uverbs/call.h"

extern const struct interface ah_interface;
extern const struct interface async_event_interface;
extern const struct interface channel_interface;
extern const struct interface counters_interface;
extern const struct interface cq_interface;
extern const struct interface device_interface;
extern const struct interface dm_interface;
extern const struct interface doorbell_interface;
extern const struct interface mr_interface;
extern const struct interface mw_interface;
extern const struct interface flow_interface;
extern const struct interface pd_interface;
extern const struct interface qp_interface;
extern const struct interface rwq_table_interface;
extern const struct interface srq_interface;
extern const struct interface wq_interface;
extern const struct interface xrcd_interface;

/* These give NULL if there is none, or if the driver lacks what it needs. */
const struct method *method_find(const struct driver_ops *ops, uint16_t object, uint16_t id);
const struct write_command *write_command_find(const struct driver_ops *ops, uint64_t id);

/* What to add to the log when a method of that object is missing. May be empty. */
const char *absence_hint(uint16_t object);
