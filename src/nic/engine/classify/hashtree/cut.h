/* Chooses the bits that a node branches on. */
#pragma once

#include "nic/engine/classify/rule.h"

struct cut {
	unsigned int column; /* which of the rules' patterns */
	struct key_block bits;
};

/* Working memory for choose_cut(), released with free(). NULL when out of memory. */
struct cutter *cutter_create(void);

/* Returns false if these rules are best searched as they are, or nothing tells them apart. */
bool choose_cut(struct cutter *cutter, const struct rule *const *rules, size_t count,
		unsigned int width, struct cut *cut);
