/* What a fabric has if it is a node (see nic/node.h). */
#pragma once

#include <stdatomic.h>

#include "nic/fabric/resource.h"
#include "nic/node.h"

/* On a node, a process numbers its QPs within blocks of its own, by which packets are steered. */
#define QP_BLOCK_SIZE 256

/* A process's socket on a device's UDP port. */
struct socket_record {
	struct resource resource;
	uint32_t index; /* in the kernel's SO_REUSEPORT group, when it was last found out */
};

/* A device's sockets. None of it needs the journal: any value will do. */
struct socket_group {
	_Atomic bool reordered;	     /* a socket has come or gone since the last probes */
	uint64_t secret;	     /* in probes, so that no stranger can forge one */
	_Atomic uint32_t gsi_socket; /* the id of the record whose process takes QP 1's packets */
	_Atomic uint64_t gsi_last_seen; /* when that process was last known to be running */
};

struct fabric_device;

/* It is returned by value, so that several can be arguments of one call. */
struct address_text {
	char text[INET6_ADDRSTRLEN];
};

/* In IPv4's form, if it is one. */
struct address_text gid_as_address(const void *gid);

bool fabric_is_node(void);

/* A node's addresses are all of one version. */
bool fabric_is_ipv6_node(void);

/* Whether --peers has that GID, and it is not one of this node's. */
bool node_has_peer(const void *gid);

/* The device that is to reach a peer if the program names none. NULL: all have been removed. */
struct fabric_device *node_device_towards(const void *gid);

/* The others need the lock. */

/* Makes the number that it chooses the device's next. False if the fabric is out of room. */
bool node_choose_qp_number(struct process_record *owner, unsigned int device);

/* Whether the device has or has had a QP of that number. The fabric need not be a node. */
bool device_has_had_qp(const struct fabric_device *device, uint32_t number);

void node_release_socket(struct resource *resource);
