/* A frame as it is handed to a device. */
#pragma once

#include <stdint.h>

/* The values are those of capture files (LINKTYPE_*). */
enum frame_link {
	FRAME_LINK_NULL = 0, /* BSD loopback: an address family in either byte order */
	FRAME_LINK_ETHERNET = 1,
	FRAME_LINK_RAW_IP = 101,
	FRAME_LINK_LOOP = 108, /* the same as NULL, big-endian */
	FRAME_LINK_COOKED = 113,
	FRAME_LINK_IPV4 = 228,
	FRAME_LINK_IPV6 = 229,
	FRAME_LINK_COOKED2 = 276,
};

struct frame {
	const uint8_t *data;
	uint32_t captured; /* bytes at data */
	uint32_t length;   /* bytes on the wire, which is what counters add up */
	uint16_t link;	   /* enum frame_link */
};
