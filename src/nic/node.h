/* A node: a fabric whose devices have addresses of the host, and speak RoCE v2 to other nodes. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define NODE_MAX_ADDRESSES 16
#define NODE_MAX_PEERS 64
#define NODE_DEFAULT_PORT 4791
#define IPV6_BITS 128
#define IPV4_MAPPING_BITS 96

/* IPv4 addresses are mapped into IPv6, as in a GID, which makes their prefixes longer. */
struct node_prefix {
	struct in6_addr address;
	uint32_t length;
};

/* All zeroes is a fabric that is no node. What is unused must be zero: it is compared as bytes. */
struct node_settings {
	uint32_t address_count; /* one for each device */
	uint32_t peer_count;
	struct in6_addr addresses[NODE_MAX_ADDRESSES];
	struct node_prefix peers[NODE_MAX_PEERS];
	uint16_t udp_port;
	uint16_t without_offloads; /* UDP_SEGMENT and UDP_GRO */
};

static inline bool prefix_contains(const struct node_prefix *prefix, const struct in6_addr *address)
{
	for (uint32_t bit = 0; bit < prefix->length; bit += 32) {
		uint32_t difference =
			ntohl(prefix->address.s6_addr32[bit / 32] ^ address->s6_addr32[bit / 32]);

		if (prefix->length - bit < 32 ? difference >> (32 - prefix->length % 32)
					      : difference)
			return false;
	}
	return IN6_IS_ADDR_V4MAPPED(&prefix->address) == IN6_IS_ADDR_V4MAPPED(address);
}

/* Whether it can be a node's: that of one host, and with no need to name an interface. */
static inline bool is_node_address(const struct in6_addr *address)
{
	uint32_t ipv4 = ntohl(address->s6_addr32[3]);

	if (IN6_IS_ADDR_V4MAPPED(address))
		return ipv4 >> IN_CLASSA_NSHIFT && !IN_MULTICAST(ipv4) && ipv4 != INADDR_BROADCAST;
	return !IN6_IS_ADDR_UNSPECIFIED(address) && !IN6_IS_ADDR_MULTICAST(address) &&
	       !IN6_IS_ADDR_LINKLOCAL(address);
}
