#include "nic/engine/device_events.h"

#include "nic/engine/engine.h"
#include "nic/fabric/announcement.h"

static device_event_sink *listener;
static uint32_t heard;

void engine_listen_to_devices(device_event_sink *sink)
{
	engine_lock();
	if (listener)
		device_events_deliver();
	else
		heard = announcement_count();
	listener = sink;
	engine_unlock();
}

void device_events_deliver(void)
{
	struct announcement announcement;

	while (listener && announcement_next(&heard, &announcement))
		listener(announcement.device, announcement.event);
}

void device_events_forget(void)
{
	listener = NULL;
}
