/* Covers port ranges with the fewest aligned blocks, each of which a mask can express. */
#include "lib/rules/expand.h"

#include <netinet/in.h>

static size_t split_range(struct port_range range, struct port_range *blocks)
{
	size_t count = 0;

	for (uint32_t first = range.first, size; first <= range.last; first += size) {
		size = first ? first & -first : UINT16_MAX + 1;
		while (first + size - 1 > range.last)
			size /= 2;
		blocks[count++] = (struct port_range){ first, first + size - 1 };
	}
	return count;
}

void expansion_init(struct expansion *expansion, const struct rule *rule)
{
	rule_unpack(rule, &expansion->pattern);
	expansion->flow_count = 1;
	for (unsigned int port = 0; port < RULE_PORTS; port++) {
		size_t count = 0;

		if (rule->inexact_ports >> port & 1) {
			count = split_range(rule->ranges[port], expansion->ports[port].blocks);
			expansion->flow_count *= count;
		}
		expansion->ports[port].count = count;
	}
}

void expansion_flow(const struct expansion *expansion, size_t index, struct match *flow)
{
	*flow = expansion->pattern.match;
	for (unsigned int port = 0; port < RULE_PORTS; port++) {
		size_t count = expansion->ports[port].count;

		if (!count)
			continue;

		struct port_range block = expansion->ports[port].blocks[index % count];

		*headers_port(&flow->value, port) = htons(block.first);
		*headers_port(&flow->mask, port) = htons((uint16_t) ~(block.last - block.first));
		index /= count;
	}
}
