/* Priority levels, against a plain greedy assignment over seeded random rules. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/count/levels.h"
#include "support/unit.h"

#define RULES 1500
#define DIMENSIONS 4

/* Source and destination address, then source and destination port. */
struct box {
	uint32_t first[DIMENSIONS];
	uint32_t last[DIMENSIONS];
};

static struct box add_random_rule(struct rtally_rules *rules, unsigned int wide_share)
{
	unsigned int host_bits[2];
	struct box box;
	char text[128];

	for (int i = 0; i < 2; i++) {
		host_bits[i] = random() % 100 < wide_share ? random() % 9 : 0;
		box.first[i] = random() % 256 >> host_bits[i] << host_bits[i];
		box.last[i] = box.first[i] + (1U << host_bits[i]) - 1;
		box.first[2 + i] = random() % 8;
		box.last[2 + i] =
			box.first[2 + i] + (random() % 100 < wide_share ? random() % 9 : 0);
	}
	snprintf(text, sizeof(text),
		 "udp4 src-ip 10.0.0.%u/%u dst-ip 10.0.1.%u/%u src-port %u-%u dst-port %u-%u",
		 box.first[0], 32 - host_bits[0], box.first[1], 32 - host_bits[1], box.first[2],
		 box.last[2], box.first[3], box.last[3]);
	assert_int_equal(rtally_rules_add(rules, text), 0);
	return box;
}

static bool boxes_meet(const struct box *a, const struct box *b)
{
	for (int i = 0; i < DIMENSIONS; i++)
		if (a->first[i] > b->last[i] || b->first[i] > a->last[i])
			return false;
	return true;
}

static struct placement place_plainly(const struct box *boxes, const struct placement *earlier,
				      uint32_t rule)
{
	uint32_t taken = 0;

	for (uint32_t other = 0; other < rule; other++) {
		if (memcmp(&boxes[other], &boxes[rule], sizeof(*boxes)) == 0)
			return earlier[other];
		if (boxes_meet(&boxes[other], &boxes[rule]))
			taken |= 1U << earlier[other].level;
	}
	return (struct placement){ rule, __builtin_ctz(~taken) };
}

static void random_rules_get_the_greedy_levels(void **state)
{
	static struct placement expected[RULES], actual[RULES];
	static struct box boxes[RULES];

	for (unsigned int seed = 0; seed <= 10; seed++) {
		struct rtally_rules *rules;
		unsigned int used, highest = 0;

		srandom(seed);
		assert_int_equal(rtally_rules_create(&rules), 0);
		for (uint32_t rule = 0; rule < RULES && highest < MAX_LEVELS; rule++) {
			boxes[rule] = add_random_rule(rules, 10 * seed);
			expected[rule] = place_plainly(boxes, expected, rule);
			if (expected[rule].level > highest)
				highest = expected[rule].level;
		}

		int err = levels_assign(rules, MAX_LEVELS, actual, &used);

		assert_int_equal(err, highest < MAX_LEVELS ? 0 : ERANGE);
		assert_int_equal(used, highest + !err);
		for (size_t rule = 0; rule < rules->count - !!err; rule++) {
			assert_int_equal(actual[rule].level, expected[rule].level);
			assert_int_equal(actual[rule].original, expected[rule].original);
		}
		rtally_rules_destroy(rules);
	}
}

static unsigned int levels_of(const char *first, const char *second)
{
	struct placement placements[2];
	struct rtally_rules *rules;
	unsigned int used;

	assert_int_equal(rtally_rules_create(&rules), 0);
	assert_int_equal(rtally_rules_add(rules, first), 0);
	assert_int_equal(rtally_rules_add(rules, second), 0);
	assert_int_equal(levels_assign(rules, MAX_LEVELS, placements, &used), 0);
	rtally_rules_destroy(rules);
	return used;
}

static void implied_fields_decide_overlap(void **state)
{
	assert_int_equal(levels_of("tcp4", "udp4"), 1);
	assert_int_equal(levels_of("tcp4", "tcp6"), 1);
	assert_int_equal(levels_of("ip4", "ether proto 0x0806"), 1);
	assert_int_equal(levels_of("ip4", "ether proto 0x86dd"), 1);
	assert_int_equal(levels_of("tcp4", "ether vni 1"), 1);
	assert_int_equal(levels_of("udp4", "ip4 l4proto 17"), 1);
	assert_int_equal(levels_of("ip4", "ether proto 0x0800"), 2);
	assert_int_equal(levels_of("ip4", "ether proto 0x8847"), 2);
	assert_int_equal(levels_of("udp6", "ether inner tcp4"), 2);
	assert_int_equal(levels_of("tcp4 dst-port 1/0x1", "tcp4 dst-port 4-6"), 2);
}

static void too_many_overlaps_name_the_rules(void **state)
{
	struct placement placements[MAX_LEVELS + 1];
	struct rtally_rules *rules;
	unsigned int used;

	assert_int_equal(rtally_rules_create(&rules), 0);
	for (int i = 0; i <= MAX_LEVELS; i++) {
		char text[64];

		assert_int_equal(levels_assign(rules, MAX_LEVELS, placements, &used), 0);
		assert_int_equal(used, i);
		snprintf(text, sizeof(text), "net%d: ip4 src-ip 10.0.0.0/%d", i, 8 + i);
		assert_int_equal(rtally_rules_add(rules, text), 0);
	}
	assert_int_equal(levels_assign(rules, MAX_LEVELS, placements, &used), ERANGE);
	assert_non_null(strstr(rtally_error(), "rule 17 'net16' overlaps rule 1 'net0', rule 2"));
	assert_non_null(strstr(rtally_error(), " and rule 16 'net15'"));
	rtally_rules_destroy(rules);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_rules_get_the_greedy_levels),
		cmocka_unit_test(implied_fields_decide_overlap),
		cmocka_unit_test(too_many_overlaps_name_the_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
