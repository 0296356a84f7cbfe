/* Announcements: port and device events, which every process on the fabric has to hear. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define ANNOUNCEMENTS_KEPT 256

struct announcement {
	uint8_t device;
	uint8_t event; /* enum ibv_event_type */
};

struct announcements {
	_Atomic uint32_t count;
	struct announcement latest[ANNOUNCEMENTS_KEPT];
};

/* Raises the event on every context of the device. Takes the lock; the caller need be no member. */
void device_announce(unsigned int device, unsigned int event);

uint32_t announcement_count(void);

/* The one after the first `heard`, if any. A listener that has fallen far behind misses some. */
bool announcement_next(uint32_t *heard, struct announcement *announcement);
