/*
 * Keeps tallies on one port out of each other's priorities: two overlapping flows of one priority
 * would not both count.
 */
#pragma once

#include "lib/count/levels.h"

/* Starts out zeroed. */
struct claims {
	unsigned int count;
	uint8_t priorities[MAX_LEVELS]; /* by level, best first */
	int sockets[MAX_LEVELS];
};

/* Claims the best free priorities: `wanted` of them, or as many as are left. */
int claims_take(struct claims *claims, struct ibv_context *device, uint8_t port,
		unsigned int wanted);

void claims_release(struct claims *claims);
