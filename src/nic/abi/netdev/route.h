/* What the emulated interfaces have to say to a NETLINK_ROUTE request. */
#pragma once

#include <linux/netlink.h>
#include <stdbool.h>
#include <stddef.h>

/* One datagram. Every netlink program has room for a page. */
struct route_answer {
	bool complete; /* the request is not for the kernel; otherwise this adds to its dump */
	size_t size;
	_Alignas(struct nlmsghdr) char messages[4096];
};

/* `answer` starts out zeroed, and stays so if the request is not about them. It gets no port ids.
 */
void route_answer(const struct nlmsghdr *request, struct route_answer *answer);

/* Makes it the notification that this link has changed. */
struct fabric_device;
void route_notify_of_link(const struct fabric_device *device, struct route_answer *answer);
