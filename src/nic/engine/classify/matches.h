/* The best rule found so far for each frame of a batch. Each structure in turn improves on it. */
#pragma once

#include "nic/engine/classify/parse.h"
#include "nic/engine/classify/rule.h"

#define NO_AGE UINT64_MAX

struct matches {
	uint64_t ages[KEY_BATCH];
	uint32_t *ids;
	uint64_t frames; /* those that have one */
};

static inline void matches_init(struct matches *matches, uint32_t *ids)
{
	matches->ids = ids;
	matches->frames = 0;
#pragma GCC unroll 64
	for (unsigned int frame = 0; frame < KEY_BATCH; frame++)
		matches->ages[frame] = NO_AGE;
}

static ALWAYS_INLINE bool rule_matches(const struct rule *rule, const struct shape *shape,
				       const struct key_batch *batch, size_t frame)
{
	struct key_block conflicts = { 0 };

	for (unsigned int column = 0; column < shape->width; column++) {
		struct key_block key = batch->blocks[shape->blocks[column]][frame];

		conflicts = block_or(conflicts, pattern_conflicts(&rule->patterns[column], key));
	}
	return block_is_zero(conflicts);
}

/* The caller adds the frame to `matches->frames`. */
static inline void offer_match(struct matches *matches, size_t frame, const struct rule *rule)
{
	if (likely(rule->age < matches->ages[frame])) {
		matches->ages[frame] = rule->age;
		matches->ids[frame] = rule->id;
	}
}

/* Tries every rule of an array: for when there is no memory for anything better. */
void try_each_rule(const struct rule *rules, size_t count, const struct shape *shape,
		   const struct key_batch *batch, uint64_t frames, struct matches *matches);
