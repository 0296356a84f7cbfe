/* A fabric's devices: their identities, addresses and shared state. Each has one port. */
#pragma once

#include <linux/if_ether.h>
#include <netinet/in.h>
#include <stdbool.h>

#include "nic/fabric/counter.h"
#include "nic/fabric/flow_table.h"
#include "nic/fabric/id_table.h"
#include "nic/fabric/node.h"
#include "nic/fabric/resource.h"
#include "nic/fabric/stats.h"
#include "nic/util/macros.h"

#define FABRIC_MAX_DEVICES 16
#define DEVICE_PORT 1
/* 198.19.0.1, in the range set aside for benchmarks, which is never routed. */
#define FIRST_IPV4_ADDRESS 0xc6130001
#define DEVICE_IPV4_PREFIX 24
#define DEVICE_BOARD_ID "RTALLY_SOFTWARE_NIC"

/* The GID table is that of a ConnectX whose netdev has one address: IPv4, or a node's. */
enum device_gid_index {
	GID_LINK_LOCAL_V1,
	GID_LINK_LOCAL_V2,
	GID_ADDRESS_V1,
	GID_ADDRESS_V2,
	GID_COUNT,
};

/* What `rdma statistic` has set up on the port. */
struct port_counting {
	uint32_t auto_mask;	      /* enum rdma_nl_counter_mask; 0 unless auto mode is on */
	bool auto_optional;	      /* whether automatic sets get optional counters */
	uint64_t optional_enabled;    /* a bit for each counter's index */
	uint64_t optional_starts[64]; /* by index: the value when it was turned on */
	struct id_table sets;	      /* of struct counter_set */
};

struct fabric_device {
	_Alignas(CACHE_LINE) uint32_t index;
	char name[16];
	char netdev[16];
	char pci_address[16];
	uint32_t ifindex;
	uint8_t mac[ETH_ALEN];
	uint8_t guid[8];
	struct in_addr ipv4;
	struct in6_addr gids[GID_COUNT];

	_Atomic uint32_t mtu;		/* the netdev's */
	_Atomic uint32_t toggled_flags; /* the netdev's, where they differ from the default */
	_Atomic bool link_up;
	_Atomic bool removed;
	_Atomic bool has_sniffers; /* a table of that type exists in `flows` */
	uint32_t subnet_length;	   /* of its address, as a GID */
	uint32_t link_changes;
	_Atomic uint32_t gsi_psn; /* of QP 1 */

	_Alignas(CACHE_LINE) struct stats history; /* of processes that have gone */
	struct id_table resources[RESOURCE_TYPE_COUNT];
	struct device_flows flows;
	struct device_counters counters;
	struct port_counting counting;
	struct socket_group sockets;
	fabric_ref qp_blocks; /* on a node: how many numbers of each block have been used */
};

void device_init(struct fabric_device *device, unsigned int index,
		 const struct node_settings *node);

/* These give NULL if there is none, or if it has been removed. */
struct fabric_device *device_by_index(unsigned int index);
struct fabric_device *device_by_name(const char *name);
struct fabric_device *device_by_gid(const void *gid);

/* The Ethernet address to which packets for a GID go. Another node's is made up from it. */
void mac_of_gid(const void *gid, uint8_t mac[static ETH_ALEN]);

/* The largest RDMA payload, 256 to 4096 bytes, whose packet fits the netdev's MTU. */
uint32_t device_rdma_mtu(const struct fabric_device *device);

static inline bool gid_is_roce_v2(unsigned int gid_index)
{
	return gid_index == GID_LINK_LOCAL_V2 || gid_index == GID_ADDRESS_V2;
}
