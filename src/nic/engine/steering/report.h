/* A frame that the device has received, and what it found out about it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct frame_report {
	const uint8_t *data;
	uint32_t length;
	uint32_t tag;
	uint32_t hash;
	bool hashed_addresses, hashed_ports;
	bool vlan_stripped;
	uint16_t vlan;

	/* If it is tunneled, what follows `outer_ipv6` is about the inner headers. */
	bool tunneled;
	bool outer_ipv6;
	bool ipv4, ipv6, fragment;
	uint8_t protocol; /* IPPROTO_TCP, IPPROTO_UDP or 0 */
	bool l3_ok, l4_ok;
};
