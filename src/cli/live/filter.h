/* Chooses, in the kernel, the frames that enter a packet socket's buffer. */
#pragma once

#include <stdint.h>

enum filter {
	FILTER_BOTH_WAYS, /* a loopback's frames once, as they arrive */
	FILTER_INCOMING,
};

/* Frames are cut to `snap_length`, and 0 lets none in. Returns 0 or an errno. */
int filter_attach(int socket, enum filter filter, uint32_t snap_length);
