/* Writes a match as verbs flow specs. */
#pragma once

#include "lib/rules/match.h"

#define MAX_FLOW_SPECS 10 /* the kernel's limit: the longest match and one action */

struct flow_request {
	struct ibv_flow_attr attr;
	uint8_t specs[MAX_FLOW_SPECS * sizeof(struct ibv_flow_spec)];
};

/* Matches that a device cannot tell apart are equal, and give the same specs. */
void flow_request_init(struct flow_request *request, const struct match *match);

void flow_request_add(struct flow_request *request, const void *spec, size_t size);
