/* Searches trees for a batch of frames. */
#pragma once

#include "nic/engine/classify/parse.h"
#include "nic/engine/classify/tree.h"

/* The oldest match so far of each frame. An age of UINT64_MAX means none. */
struct matches {
	_Alignas(CACHE_LINE) uint64_t ages[KEY_BATCH];
	uint32_t *ids;
};

/* Improves the matches of a set of the batch's frames. */
void tree_search(const struct tree *tree, const struct key_batch *batch, uint64_t frames,
		 struct matches *matches);

static inline bool rule_matches(const struct rule *rule, const struct shape *shape,
				const struct key_batch *batch, unsigned int frame)
{
	struct key_block conflicts = { 0 };

	for (unsigned int column = 0; column < shape->width; column++) {
		struct key_block key = batch->blocks[shape->blocks[column]][frame];

		conflicts = block_or(conflicts, pattern_conflicts(&rule->patterns[column], key));
	}
	return block_is_zero(conflicts);
}

/* Tries one rule on one frame. */
static inline void try_rule(const struct rule *rule, const struct shape *shape,
			    const struct key_batch *batch, unsigned int frame,
			    struct matches *matches)
{
	if (rule->age < matches->ages[frame] && rule_matches(rule, shape, batch, frame)) {
		matches->ages[frame] = rule->age;
		matches->ids[frame] = rule->id;
	}
}
