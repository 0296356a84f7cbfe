/* Chooses the structures that suit a set of rules. */
#include "nic/engine/classify/placement.h"

#include <errno.h>
#include <stdlib.h>

/* Searching an exact table too pays only if it leaves no more than this fraction of the rules. */
#define OTHERS_FRACTION 8
/* So few rules are not worth a table or a snapshot. */
#define FEW_RULES 2

static bool same_mask(const struct rule *a, const struct rule *b, unsigned int width)
{
	for (unsigned int column = 0; column < width; column++) {
		if (!block_is_zero(block_xor(pattern_mask(&a->patterns[column]),
					     pattern_mask(&b->patterns[column]))))
			return false;
	}
	return true;
}

/* A rule with the mask that more than half of them have, if any does. */
static const struct rule *majority_vote(const struct rule *rules, size_t count, unsigned int width)
{
	const struct rule *leader = rules;
	size_t lead = 0;

	for (size_t i = 0; i < count; i++) {
		if (!lead)
			leader = rule_at(rules, i, width);
		lead += same_mask(leader, rule_at(rules, i, width), width) ? 1 : -1;
	}
	return leader;
}

/* What a hash tree of the rules costs a frame that matches one of them. */
static size_t steps_per_frame(const struct hash_tree *tree, const struct rule *rules, size_t count)
{
	const struct shape *shape = &tree->shape;
	unsigned int sampled = MIN(count, KEY_BATCH);
	uint32_t ids[KEY_BATCH];
	struct matches matches;
	struct key_batch batch;

	for (unsigned int i = 0; i < sampled; i++) {
		const struct rule *rule =
			rule_at(rules, sample_index(i, sampled, count), shape->width);

		for (unsigned int column = 0; column < shape->width; column++)
			batch.blocks[shape->blocks[column]][i] = rule->patterns[column].ones;
	}
	matches_init(&matches, ids);
	return hash_tree_search(tree, &batch, batch_frames(sampled), &matches) / sampled;
}

/* In a forest if that suits them, and otherwise in the faster of a hash tree and a bit table. */
static int place_varied(struct placement *placement, const struct rule *rules, size_t count)
{
	struct hash_tree *tree = &placement->tree;

	if (count <= FEW_RULES)
		return hash_tree_plant(tree, rules, count);
	if (!snapshot_create(&placement->snapshot, SNAPSHOT_FOREST, &tree->shape, rules, count))
		return 0;
	placement->lacks_forest = true;
	if (hash_tree_plant(tree, rules, count))
		return ENOMEM;
	if (steps_per_frame(tree, rules, count) > bit_table_steps(count) &&
	    !snapshot_create(&placement->snapshot, SNAPSHOT_BIT_TABLE, &tree->shape, rules, count))
		hash_tree_clear(tree);
	return 0;
}

/* Puts the rules with the model's mask in the exact table, and the others in their places. */
static int place_by_mask(struct placement *placement, const struct rule *rules, size_t count,
			 const struct rule *model, size_t others)
{
	const struct shape *shape = &placement->tree.shape;
	struct rule *rest = malloc((others + 1) * rule_size(shape->width)), *end = rest;
	int error = rest ? exact_init(&placement->exact, shape, model, count - others) : ENOMEM;

	for (size_t i = 0; i < count && !error; i++) {
		const struct rule *rule = rule_at(rules, i, shape->width);

		if (!exact_insert(&placement->exact, rule))
			end = mempcpy(end, rule, rule_size(shape->width));
	}
	if (!error)
		error = place_varied(placement, rest, others);
	free(rest);
	return error;
}

int placement_fill(struct placement *placement, const struct rule *rules, size_t count)
{
	unsigned int width = placement->tree.shape.width;
	const struct rule *leader = majority_vote(rules, count, width);
	size_t others = 0;
	int error;

	for (size_t i = 0; i < count; i++)
		others += !same_mask(leader, rule_at(rules, i, width), width);
	if (count > FEW_RULES && others <= count / OTHERS_FRACTION)
		error = place_by_mask(placement, rules, count, leader, others);
	else
		error = place_varied(placement, rules, count);
	if (error)
		placement_clear(placement);
	return error;
}

void placement_clear(struct placement *placement)
{
	exact_release(&placement->exact);
	snapshot_destroy(placement->snapshot);
	hash_tree_clear(&placement->tree);
	*placement = empty_placement(&placement->tree.shape);
}

int placement_insert(struct placement *placement, const struct rule *rule)
{
	if (exact_insert(&placement->exact, rule))
		return 0;
	if (hash_tree_insert(&placement->tree, rule))
		return ENOMEM;
	hash_tree_compact(&placement->tree);
	return 0;
}

bool placement_remove(struct placement *placement, const struct rule *rule)
{
	return exact_remove(&placement->exact, rule) || hash_tree_remove(&placement->tree, rule) ||
	       (placement->snapshot && snapshot_remove(placement->snapshot, rule));
}

void placement_collect(const struct placement *placement, struct rule *to)
{
	to = exact_collect(&placement->exact, hash_tree_collect(&placement->tree, to));
	if (placement->snapshot)
		snapshot_collect(placement->snapshot, to);
}
