/* Rule sets, read or made up. */
#include <err.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "workload.h"

static const struct port_range any_port = { 0, UINT16_MAX };

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(1, "calloc");
	return memory;
}

uint32_t random_below(uint64_t limit)
{
	static unsigned short state[3] = { 1, 2, 3 };

	return (uint32_t)jrand48(state) * limit >> 32;
}

static uint32_t random_address(void)
{
	return random_below(UINT64_C(1) << 32);
}

static struct port_range one_port(uint16_t port)
{
	return (struct port_range){ port, port };
}

struct rule_set exact_rules(size_t count)
{
	struct rule_set set = { allocate(count, sizeof(*set.rules)), count };

	for (struct tuple_rule *rule = set.rules; rule < set.rules + count; rule++) {
		for (int side = 0; side < SIDES; side++) {
			rule->address[side] = random_address();
			rule->prefix[side] = 32;
			rule->ports[side] = one_port(random_below(65536));
		}
		rule->protocol = random_below(2) ? IPPROTO_TCP : IPPROTO_UDP;
		rule->protocol_mask = UINT8_MAX;
	}
	return set;
}

static bool parse_rule(const char *line, struct tuple_rule *rule)
{
	int used = 0;

	if (*line++ != '@')
		return false;
	for (int side = 0; side < SIDES; side++, line += used) {
		uint8_t a, b, c, d, *prefix = &rule->prefix[side];

		if (sscanf(line, "%hhu.%hhu.%hhu.%hhu/%hhu%n", &a, &b, &c, &d, prefix, &used) !=
			    5 ||
		    *prefix > 32)
			return false;
		rule->address[side] =
			((uint32_t)a << 24 | b << 16 | c << 8 | d) & prefix_mask(*prefix);
	}
	for (int side = 0; side < SIDES; side++, line += used) {
		struct port_range *range = &rule->ports[side];

		if (sscanf(line, "%hu : %hu%n", &range->low, &range->high, &used) != 2 ||
		    range->low > range->high)
			return false;
	}
	if (sscanf(line, "%hhx/%hhx", &rule->protocol, &rule->protocol_mask) != 2)
		return false;
	rule->protocol &= rule->protocol_mask;
	/* Only TCP and UDP have ports. */
	if (rule->protocol != IPPROTO_TCP && rule->protocol != IPPROTO_UDP)
		rule->ports[SRC] = rule->ports[DST] = any_port;
	return true;
}

struct rule_set read_rules(const char *path)
{
	gzFile file = gzopen(path, "r");
	struct rule_set set = { 0 };
	char line[256];

	if (!file)
		err(1, "%s", path);
	while (gzgets(file, line, sizeof(line)))
		set.count++;
	if (!set.count || gzrewind(file))
		errx(1, "%s: no rules could be read", path);
	set.rules = allocate(set.count, sizeof(*set.rules));
	for (size_t i = 0; i < set.count; i++) {
		if (!gzgets(file, line, sizeof(line)) || !parse_rule(line, &set.rules[i]))
			errx(1, "%s:%zu: not a ClassBench rule", path, i + 1);
	}
	gzclose(file);
	return set;
}

static struct port_range generated_ports(unsigned int any_in_ten)
{
	uint16_t service = 20 + 37 * random_below(1 + random_below(100));

	if (random_below(10) < any_in_ten)
		return any_port;
	switch (random_below(10)) {
	case 0:
		return (struct port_range){ 1024, UINT16_MAX };
	case 1:
		return (struct port_range){ service, service + random_below(50) };
	default:
		return one_port(service);
	}
}

static void generate_address(struct tuple_rule *rule, int side, size_t networks, bool vague)
{
	uint32_t network = (random_below(networks) + side * networks) * 0x9e3779b9u;

	if (vague)
		rule->prefix[side] = random_below(2) ? 0 : random_below(17);
	else
		rule->prefix[side] = random_below(2) ? 32 : 22 + random_below(10);
	rule->address[side] = (network ^ random_below(1024)) & prefix_mask(rule->prefix[side]);
}

static int by_breadth(const void *first, const void *second)
{
	const struct tuple_rule *a = first, *b = second;

	return b->prefix[SRC] + b->prefix[DST] - a->prefix[SRC] - a->prefix[DST];
}

struct rule_set generated_rules(size_t count, unsigned int vague)
{
	struct rule_set set = { allocate(count, sizeof(*set.rules)), count };

	for (struct tuple_rule *rule = set.rules; rule < set.rules + count; rule++) {
		for (int side = 0; side < SIDES; side++)
			generate_address(rule, side, 1 + count / 30, random_below(100) < vague);
		rule->ports[SRC] = generated_ports(8);
		rule->ports[DST] = generated_ports(2);
		rule->protocol = random_below(3) ? IPPROTO_TCP : IPPROTO_UDP;
		rule->protocol_mask = UINT8_MAX;
	}
	/* Narrow rules first, as people write them: otherwise few would ever match. */
	qsort(set.rules, count, sizeof(*set.rules), by_breadth);
	return set;
}
