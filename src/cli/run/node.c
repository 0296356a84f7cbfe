#include "cli/run/node.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/message.h"

#define IPV4_BITS 32
#define LONGEST_ITEM (INET6_ADDRSTRLEN + sizeof("/128"))

/* Gives how many bits the address has, or 0 if it is none. */
static unsigned int parse_address(const char *text, struct in6_addr *address)
{
	*address = (struct in6_addr){ .s6_addr = { [10] = 0xff, 0xff } };
	if (inet_pton(AF_INET, text, &address->s6_addr32[3]) == 1)
		return IPV4_BITS;
	return inet_pton(AF_INET6, text, address) == 1 ? IPV6_BITS : 0;
}

static int add_address(struct node_settings *node, char *text)
{
	struct in6_addr address;

	if (!parse_address(text, &address))
		return usage_error("--address takes IPv4 or IPv6 addresses, not '%s'", text);
	if (!is_node_address(&address))
		return usage_error("--address cannot be a wildcard, multicast or link-local "
				   "address such as %s",
				   text);
	for (uint32_t i = 0; i < node->address_count; i++) {
		if (IN6_ARE_ADDR_EQUAL(&address, &node->addresses[i]))
			return usage_error("--address has %s twice", text);
	}
	if (node->address_count == NODE_MAX_ADDRESSES)
		return usage_error("--address takes at most %u addresses", NODE_MAX_ADDRESSES);
	node->addresses[node->address_count++] = address;
	return EXIT_SUCCESS;
}

/*
 * No node has a wildcard, multicast, link-local or broadcast address. Those are a few aligned
 * ranges, so unless one covers the whole prefix, one of its halves starts with a usable address.
 */
static bool can_have_node(const struct node_prefix *prefix)
{
	struct in6_addr start = prefix->address;

	for (uint32_t bit = prefix->length; bit < IPV6_BITS; bit++)
		start.s6_addr[bit / 8] &= ~(0x80 >> bit % 8);
	if (!is_node_address(&start) && prefix->length < IPV6_BITS)
		start.s6_addr[prefix->length / 8] |= 0x80 >> prefix->length % 8;
	return is_node_address(&start);
}

static int add_peer(struct node_settings *node, char *text)
{
	char *slash = strchr(text, '/'), *end;
	struct node_prefix prefix;
	unsigned long bits, length;

	if (slash)
		*slash = '\0';
	length = bits = parse_address(text, &prefix.address);
	if (!bits)
		return usage_error(
			"--peers takes addresses or prefixes such as 192.0.2.0/24, not '%s'", text);
	if (slash) {
		length = strtoul(slash + 1, &end, 10);
		if (slash[1] < '0' || slash[1] > '9' || *end || length > bits)
			return usage_error(
				"the prefix length of %s must be from 0 to %lu, not '%s'", text,
				bits, slash + 1);
	}
	if (node->peer_count == NODE_MAX_PEERS)
		return usage_error("--peers takes at most %u addresses or prefixes",
				   NODE_MAX_PEERS);
	prefix.length = IPV6_BITS - bits + length;
	if (!can_have_node(&prefix))
		return usage_error("--peers cannot have a wildcard, multicast or link-local "
				   "address such as %s",
				   text);
	node->peers[node->peer_count++] = prefix;
	return EXIT_SUCCESS;
}

static int add_each(struct node_settings *node, const char *list,
		    int (*add)(struct node_settings *node, char *text))
{
	for (;; list++) {
		size_t length = strcspn(list, ",");
		char item[LONGEST_ITEM] = "";

		if (length >= sizeof(item))
			return usage_error("'%.*s...' is too long for an address",
					   (int)sizeof(item), list);
		memcpy(item, list, length);
		if (add(node, item))
			return EXIT_USAGE;
		list += length;
		if (!*list)
			return EXIT_SUCCESS;
	}
}

int node_add_addresses(struct node_settings *node, const char *list)
{
	return add_each(node, list, add_address);
}

int node_add_peers(struct node_settings *node, const char *list)
{
	return add_each(node, list, add_peer);
}

static bool has_one_version(const struct node_settings *node)
{
	unsigned int ipv4 = 0;

	for (uint32_t i = 0; i < node->address_count; i++)
		ipv4 += IN6_IS_ADDR_V4MAPPED(&node->addresses[i]);
	for (uint32_t i = 0; i < node->peer_count; i++)
		ipv4 += IN6_IS_ADDR_V4MAPPED(&node->peers[i].address);
	return !ipv4 || ipv4 == node->address_count + node->peer_count;
}

int node_finish(struct node_settings *node, struct nic_settings *settings)
{
	if (!node->address_count) {
		if (node->peer_count || node->udp_port || node->without_offloads)
			return usage_error(
				"--peers, --udp-port and --no-udp-offload go with --address");
		return EXIT_SUCCESS;
	}
	if (!node->peer_count)
		return usage_error("--address needs --peers: RoCE has no authentication, so name "
				   "the hosts that may reach this one's memory");
	if (!has_one_version(node))
		return usage_error("--address and --peers must be all IPv4, or all IPv6");
	if (settings->devices && settings->devices != node->address_count)
		return usage_error("--devices %u needs that many addresses, one for each device",
				   settings->devices);
	if (!node->udp_port)
		node->udp_port = NODE_DEFAULT_PORT;
	settings->devices = node->address_count;
	settings->node = node;
	return EXIT_SUCCESS;
}
