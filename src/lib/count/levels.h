/* Spreads rules over priority levels. In one level a packet hits one flow at most. */
#pragma once

#include "lib/rules/rules.h"

#define MAX_LEVELS 16

struct placement {
	uint32_t original; /* the first rule with the same pattern, which may be this one */
	uint8_t level;
};

/*
 * Gives each rule, in order, the first level where it overlaps nothing, and tells how many levels
 * that took. ERANGE: more than `limit`; the error names the rules and leaves the reason open.
 */
int levels_assign(const struct rtally_rules *rules, unsigned int limit,
		  struct placement *placements, unsigned int *used);
