/* A fixed set of rules, shared out among as few range trees as will stay small. */
#pragma once

#include "nic/engine/classify/rangetree/range_tree.h"
#include "nic/engine/classify/vectors.h"

#define MAX_TREES 32

struct forest {
	const struct rule *rules;
	struct shape shape;
	bool outgrows_cache;
	struct range_tree trees[MAX_TREES]; /* by their first rank */
	unsigned int tree_count;
};

/* The rules, oldest first, stay the caller's. E2BIG for rules that range trees do not suit. */
int forest_build(struct forest *forest, const struct shape *shape, const struct rule *rules,
		 size_t count);
void forest_free(struct forest *forest);

/* Gives each of a set of frames the rank of its oldest match, and all others NO_RANK. */
void forest_search(const struct forest *forest, enum vectors vectors, const struct key_batch *batch,
		   uint64_t frames, uint32_t ranks[KEY_BATCH]);
