/* Traffic spread evenly over a rule set, with no locality. */
#include <stdlib.h>

#include "packet.h"

#define PACKETS (1 << 18)

static void fill_packet(struct packet *packet, const struct tuple_rule *rule)
{
	uint8_t any_protocol = random_below(2) ? IPPROTO_TCP : IPPROTO_UDP;

	*packet = (struct packet){
		.macs = { 2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2 },
		.ether_type = htons(ETH_P_IP),
		.version_and_size = 0x45,
		.length = htons(sizeof(*packet) - ETH_HLEN),
		.ttl = 64,
		.protocol = rule->protocol | (any_protocol & ~rule->protocol_mask),
	};
	for (int side = 0; side < SIDES; side++) {
		struct port_range ports = rule->ports[side];
		uint32_t host = random_below(UINT64_C(1) << (32 - rule->prefix[side]));

		packet->address[side] = htonl(rule->address[side] | host);
		packet->port[side] = htons(ports.low + random_below(ports.high - ports.low + 1));
	}
}

static struct traffic make_frames(const struct rule_set *set, size_t count, bool in_order)
{
	struct traffic traffic = {
		.frames = allocate(count, sizeof(struct frame)),
		.bytes = allocate(count, sizeof(struct packet)),
		.count = count,
	};

	for (size_t i = 0; i < count; i++) {
		uint8_t *data = traffic.bytes + i * sizeof(struct packet);

		fill_packet((struct packet *)data,
			    &set->rules[in_order ? i : random_below(set->count)]);
		traffic.frames[i] = (struct frame){ data, sizeof(struct packet),
						    sizeof(struct packet), FRAME_LINK_ETHERNET };
	}
	return traffic;
}

struct traffic make_traffic(const struct rule_set *set)
{
	return make_frames(set, PACKETS, false);
}

struct traffic frame_for_each_rule(const struct rule_set *set)
{
	return make_frames(set, set->count, true);
}

void free_traffic(struct traffic *traffic)
{
	free(traffic->frames);
	free(traffic->bytes);
}
