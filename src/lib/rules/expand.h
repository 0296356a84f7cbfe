/* A pattern as flows, which have masks but no ranges. No packet fits two flows of one pattern. */
#pragma once

#include <stddef.h>

#include "lib/rules/match.h"

#define MAX_RANGE_BLOCKS 30 /* for 1-65534 */

struct expansion {
	const struct pattern *pattern;
	size_t flow_count;
	struct {
		size_t count; /* 0: the pattern's own mask is exact */
		struct port_range blocks[MAX_RANGE_BLOCKS];
	} ports[RULE_PORTS];
};

void expansion_init(struct expansion *expansion, const struct pattern *pattern);
void expansion_flow(const struct expansion *expansion, size_t index, struct match *flow);
