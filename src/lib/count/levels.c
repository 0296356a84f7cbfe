/* Spreads rules over priority levels. */
#include "lib/count/levels.h"

#include <errno.h>
#include <string.h>

#include "lib/count/overlap.h"
#include "lib/error.h"

#define NAME_SHOWN 150 /* bytes, so that all the names fit in one message */

static int refuse_overlaps(struct rule *const *rules, uint32_t rule, const uint32_t *others,
			   unsigned int count)
{
	error_set(ERANGE, "rule %u '%.*s' overlaps", rule + 1, NAME_SHOWN, rules[rule]->name);
	for (unsigned int i = 0; i < count; i++)
		error_set(ERANGE, "%s%s rule %u '%.*s'", rtally_error(),
			  !i		  ? ""
			  : i + 1 < count ? ","
					  : " and",
			  others[i] + 1, NAME_SHOWN, rules[others[i]]->name);
	return ERANGE;
}

static int place(const struct overlap_space *space, struct overlap_set **levels, unsigned int limit,
		 uint32_t rule, struct placement *placement)
{
	struct pattern pattern, other_pattern;
	uint32_t others[MAX_LEVELS];

	rule_unpack(space->rules[rule], &pattern);
	for (unsigned int level = 0; level < limit; level++) {
		uint32_t other = others[level] = overlap_find(space, levels[level], &pattern);

		*placement = (struct placement){ .original = rule, .level = level };
		if (other == NO_RULE)
			return overlap_add(space, &levels[level], rule);
		/* A copy gets as far as its original, which is all that it overlaps there. */
		rule_unpack(space->rules[other], &other_pattern);
		if (memcmp(&pattern, &other_pattern, sizeof(pattern)) == 0) {
			placement->original = other;
			return 0;
		}
	}
	return refuse_overlaps(space->rules, rule, others, limit);
}

int levels_assign(const struct rtally_rules *rules, unsigned int limit,
		  struct placement *placements, unsigned int *used)
{
	struct overlap_set *levels[MAX_LEVELS] = { 0 };
	struct overlap_space space;
	int err = 0;

	overlap_space_init(&space, rules);
	for (uint32_t rule = 0; rule < rules->count && !err; rule++)
		err = place(&space, levels, limit, rule, &placements[rule]);
	for (*used = 0; *used < limit && levels[*used]; ++*used)
		overlap_free(levels[*used]);
	return err;
}
