/* Passes the fabric's announcements on to the driver. */
#pragma once

#include <infiniband/verbs.h>

typedef void device_event_sink(unsigned int device, enum ibv_event_type event);

/* What was announced before this call is not passed on to contexts that come after it. */
void engine_listen_to_devices(device_event_sink *sink);

/* For the engine's own loop, which holds the lock. */
void device_events_deliver(void);
void device_events_forget(void);
