#include "nic/fabric/node.h"

#include <arpa/inet.h>
#include <string.h>

#include "nic/fabric/layout.h"
#include "nic/fabric/records.h"
#include "nic/util/random.h"

#define BLOCKS_PER_DEVICE (QP_NUMBERS_PER_DEVICE / QP_BLOCK_SIZE)

_Static_assert(FIRST_QP_NUMBER == QP_BLOCK_SIZE, "all but the first block can be used");
_Static_assert(NODE_MAX_ADDRESSES == FABRIC_MAX_DEVICES, "each device has an address");

static struct in6_addr address_of(const void *gid)
{
	struct in6_addr address;

	memcpy(&address, gid, sizeof(address));
	return address;
}

struct address_text gid_as_address(const void *gid)
{
	const struct in6_addr address = address_of(gid);
	struct address_text result;

	if (IN6_IS_ADDR_V4MAPPED(&address))
		inet_ntop(AF_INET, &address.s6_addr32[3], result.text, sizeof(result.text));
	else
		inet_ntop(AF_INET6, &address, result.text, sizeof(result.text));
	return result;
}

bool fabric_is_node(void)
{
	return fabric->node.address_count;
}

bool fabric_is_ipv6_node(void)
{
	return fabric_is_node() && !IN6_IS_ADDR_V4MAPPED(&fabric->node.addresses[0]);
}

bool node_has_peer(const void *gid)
{
	const struct node_settings *node = &fabric->node;
	const struct in6_addr address = address_of(gid);

	for (uint32_t i = 0; i < node->address_count; i++) {
		if (IN6_ARE_ADDR_EQUAL(&address, &node->addresses[i]))
			return false;
	}
	for (uint32_t i = 0; i < node->peer_count; i++) {
		if (prefix_contains(&node->peers[i], &address))
			return is_node_address(&address);
	}
	return false;
}

struct fabric_device *node_device_towards(const void *gid)
{
	const struct in6_addr address = address_of(gid);
	struct fabric_device *first = NULL;

	for (unsigned int i = 0; i < fabric->node.address_count; i++) {
		struct fabric_device *device = device_by_index(i);

		if (!device)
			continue;
		if (prefix_contains(&(struct node_prefix){ fabric->node.addresses[i],
							   device->subnet_length },
				    &address))
			return device;
		first = first ? first : device;
	}
	return first;
}

static uint32_t block_of(uint32_t number)
{
	return number % QP_NUMBERS_PER_DEVICE / QP_BLOCK_SIZE;
}

/* The first QP of the block that has that number, if there is any. */
static const struct resource *first_in_block(unsigned int device, uint32_t number)
{
	const struct resource *qp =
		resource_from(RESOURCE_QP, device, align_down(number, QP_BLOCK_SIZE));

	return qp && qp->id / QP_BLOCK_SIZE == number / QP_BLOCK_SIZE ? qp : NULL;
}

/* A random one, so that a restarted program does not get packets meant for its predecessor. */
static uint32_t find_empty_block(unsigned int device)
{
	uint32_t start = random_u32(), number = 0;

	/* The first block has QP 1, and the last device's last has the multicast QP. */
	for (uint32_t i = 0; i < BLOCKS_PER_DEVICE; i++) {
		number = device * QP_NUMBERS_PER_DEVICE +
			 (1 + (start + i) % (BLOCKS_PER_DEVICE - 2)) * QP_BLOCK_SIZE;
		if (!first_in_block(device, number))
			break;
	}
	return number;
}

/* Should two processes ever share a block, the packets of one only take longer. */
bool node_choose_qp_number(struct process_record *owner, unsigned int device)
{
	uint16_t *used =
		fabric_need(&fabric->devices[device].qp_blocks, BLOCKS_PER_DEVICE * sizeof(*used));
	uint32_t number = owner->next_qp_numbers[device];
	const struct resource *first = first_in_block(device, number);

	if (!used)
		return false;
	if (number % QP_BLOCK_SIZE == 0 || (first && first->owner != owner->slot))
		number = find_empty_block(device);
	FABRIC_SET(fabric->devices[device].resources[RESOURCE_QP].next_id, number);
	FABRIC_SET(owner->next_qp_numbers[device], number + 1);
	used += block_of(number);
	FABRIC_SET(*used, MAX(*used, number % QP_BLOCK_SIZE + 1));
	return true;
}

/* Numbers rise: from the start of each block on a node, and from the device's first elsewhere. */
bool device_has_had_qp(const struct fabric_device *device, uint32_t number)
{
	const uint16_t *used = fabric_at(device->qp_blocks);

	if (number / QP_NUMBERS_PER_DEVICE != device->index || !block_of(number))
		return false;
	return used ? number % QP_BLOCK_SIZE < used[block_of(number)]
		    : number < device->resources[RESOURCE_QP].next_id;
}

void node_release_socket(struct resource *resource)
{
	fabric->devices[resource->device].sockets.reordered = true;
}
