/* What the kernel says of the interface that a packet socket is bound to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct interface {
	bool is_any;
	bool is_loopback;
	bool is_up;
	bool is_gone;
	uint32_t mtu; /* for `any`, the largest besides the loopback's */
};

/* Goes by the socket, so it follows a new name and is not fooled by a namesake. */
void interface_read(int socket, struct interface *interface);
