/* A rule as flows, which have masks but no ranges. No packet fits two flows of one rule. */
#pragma once

#include <stddef.h>

#include "lib/rules/rule.h"

#define MAX_RANGE_BLOCKS 30 /* for 1-65534 */

struct expansion {
	struct pattern pattern;
	size_t flow_count;
	struct {
		size_t count; /* 0: the pattern's own mask is exact */
		struct port_range blocks[MAX_RANGE_BLOCKS];
	} ports[RULE_PORTS];
};

void expansion_init(struct expansion *expansion, const struct rule *rule);
void expansion_flow(const struct expansion *expansion, size_t index, struct match *flow);
