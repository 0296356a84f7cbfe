/*
 * The search of a forest, compiled once for each kind of vector unit round two small functions.
 *
 * The whole batch goes down a level at a time. Frames do not depend on each other and nothing
 * branches on a key, so the processor overlaps their cache misses and has little to mispredict.
 */
#pragma once

#include "nic/engine/classify/rangetree/forest.h"

/* How many of a node's ranges end before the coordinate. */
typedef size_t count_passed_fn(const struct range_node *node, int32_t coordinate);

/* The set of a group's rules that a frame matches: bit N for ranks[N]. */
typedef unsigned int test_group_fn(const struct rule *rules, const struct group *group,
				   const struct shape *shape, const struct key_batch *batch,
				   size_t frame);

static ALWAYS_INLINE void prefetch_branch(const char *base, uint32_t branch)
{
	__builtin_prefetch(base + branch);
	__builtin_prefetch(base + branch + CACHE_LINE);
}

static ALWAYS_INLINE void descend(const struct range_tree *tree, const struct key_batch *batch,
				  uint64_t frames, uint32_t *branches,
				  count_passed_fn *count_passed)
{
	const char *base = tree->base;
	const uint32_t *root = (const uint32_t *)(base + tree->root_at);
	const struct field_place root_field = tree->root_field;
	unsigned int root_shift = 32 - tree->root_bits;
	/* Not a list: on some processors each load waits until earlier stores know their place. */
	uint64_t going = 0;

	for (; frames; frames &= frames - 1) {
		size_t frame = first_frame(frames);
		uint32_t branch = root[field_at_top(root_field, batch, frame) >> root_shift];

		prefetch_branch(base, branch);
		branches[frame] = branch;
		going |= (uint64_t)(branch & BRANCH_NODE) << frame;
	}
	while (going) {
		for (frames = going, going = 0; frames; frames &= frames - 1) {
			size_t frame = first_frame(frames);
			const struct range_node *node = branch_node(base, branches[frame]);
			int32_t coordinate = as_coordinate(field_at_top(node->field, batch, frame));
			uint32_t branch = node->branches[count_passed(node, coordinate)];

			prefetch_branch(base, branch);
			branches[frame] = branch;
			going |= (uint64_t)(branch & BRANCH_NODE) << frame;
		}
	}
}

static ALWAYS_INLINE void prefetch_candidates(const struct rule *rules, const char *base,
					      const uint32_t *branches, uint64_t frames)
{
	for (; frames; frames &= frames - 1) {
		const struct group *group = branch_group(base, branches[first_frame(frames)]);

#pragma GCC unroll 4
		for (unsigned int i = 0; i < GROUP_SIZE; i++)
			__builtin_prefetch(&ranked_rule(rules, group->ranks[i])->patterns->zeros);
	}
}

/* NO_RANK if the set is empty. */
static ALWAYS_INLINE uint32_t first_rank_of(const struct group *group, unsigned int set)
{
	return group->ranks[__builtin_ctz(set | 1u << (GROUP_SIZE - 1))] | -(uint32_t)!set;
}

static ALWAYS_INLINE void walk_shape(const struct forest *forest, const struct shape *shape,
				     const struct key_batch *batch, uint64_t frames,
				     uint32_t *ranks, count_passed_fn *count_passed,
				     test_group_fn *test_group)
{
	const struct rule *rules = forest->rules;
	uint32_t branches[KEY_BATCH];

	memset(ranks, 0xff, KEY_BATCH * sizeof(*ranks));
	for (unsigned int t = 0; t < forest->tree_count; t++) {
		const struct range_tree *tree = &forest->trees[t];
		const char *base = tree->base;

		for (uint64_t left = t ? frames : 0; left; left &= left - 1)
			frames ^= (uint64_t)(ranks[first_frame(left)] < tree->first_rank)
				  << first_frame(left);
		descend(tree, batch, frames, branches, count_passed);
		if (forest->outgrows_cache)
			prefetch_candidates(rules, base, branches, frames);
		for (uint64_t left = frames; left; left &= left - 1) {
			size_t frame = first_frame(left);
			const struct group *group = branch_group(base, branches[frame]);
			unsigned int more = branches[frame] & BRANCH_MORE_MASK;
			unsigned int set = test_group(rules, group, shape, batch, frame);

			for (; unlikely(more) && !set; more -= BRANCH_MORE_UNIT)
				set = test_group(rules, ++group, shape, batch, frame);

			uint32_t rank = first_rank_of(group, set);

			ranks[frame] = MIN(ranks[frame], rank);
		}
	}
}

static ALWAYS_INLINE void walk(const struct forest *forest, const struct key_batch *batch,
			       uint64_t frames, uint32_t *ranks, count_passed_fn *count_passed,
			       test_group_fn *test_group)
{
	if (is_flow_shape(&forest->shape))
		walk_shape(forest, &flow_shape, batch, frames, ranks, count_passed, test_group);
	else
		walk_shape(forest, &forest->shape, batch, frames, ranks, count_passed, test_group);
}

void walk_avx2(const struct forest *forest, const struct key_batch *batch, uint64_t frames,
	       uint32_t *ranks);
void walk_avx512(const struct forest *forest, const struct key_batch *batch, uint64_t frames,
		 uint32_t *ranks);
