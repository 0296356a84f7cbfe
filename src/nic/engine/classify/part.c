/* Decides where a part's rules go, and when to share them out anew. */
#include "nic/engine/classify/part.h"

#include <errno.h>
#include <stdlib.h>

/* Rules are shared out when this fraction of them is new, or only this fraction is left. */
#define RESHARE_FRACTION 4
/* And when searches have lost about as much time to changes as sharing out would take. */
#define DETOURS_PER_RULE 256
#define DETOURS_BASE 4096
#define MAX_PATIENCE 64

/* Searching an exact table too pays only if it leaves no more than this fraction of the rules. */
#define OTHERS_FRACTION 8
/* So few rules are not worth a table or a snapshot. */
#define FEW_RULES 2

static unsigned int width_of(const struct part *part)
{
	return part->tree.shape.width;
}

static struct rule *waiting_rule(const struct part *part, size_t index)
{
	return rule_at(part->waiting, index, width_of(part));
}

void part_init(struct part *part, const struct shape *shape)
{
	*part = (struct part){ .tree.shape = *shape, .patience = 1 };
}

static void end_waiting(struct part *part)
{
	free(part->waiting);
	part->waiting = NULL;
	part->waiting_count = part->waiting_capacity = 0;
}

void part_release(struct part *part)
{
	exact_release(&part->exact);
	hash_tree_clear(&part->tree);
	snapshot_destroy(part->snapshot);
	end_waiting(part);
}

static int reserve_waiting(struct part *part, size_t capacity)
{
	struct rule *waiting = realloc(part->waiting, capacity * rule_size(width_of(part)));

	if (!waiting)
		return ENOMEM;
	part->waiting = waiting;
	part->waiting_capacity = capacity;
	return 0;
}

int part_insert(struct part *part, const struct rule *rule)
{
	if (part->waiting_count == part->waiting_capacity &&
	    reserve_waiting(part, 2 * part->waiting_count + 1))
		return ENOMEM;
	memcpy(waiting_rule(part, part->waiting_count++), rule, rule_size(width_of(part)));
	part->count++;
	part->peak = MAX(part->peak, part->count);
	part->changed = true;
	return 0;
}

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

/* Replaces the tree and the snapshot with one or the other, made of these rules. */
static int place_others(struct part *part, const struct rule *rules, size_t count)
{
	struct snapshot *snapshot = NULL;

	if (count > FEW_RULES) {
		int error = snapshot_create(&snapshot, &part->tree.shape, rules, count);

		part->patience = error ? MIN(4 * part->patience, MAX_PATIENCE) : 1;
	}
	if (hash_tree_plant(&part->tree, rules, snapshot ? 0 : count))
		return ENOMEM;
	snapshot_destroy(part->snapshot);
	part->snapshot = snapshot;
	return 0;
}

/* Puts the rules with the model's mask in a new exact table, and the others in their places. */
static int place_by_mask(struct part *part, const struct rule *rules, const struct rule *model,
			 size_t others)
{
	unsigned int width = width_of(part);
	struct rule *rest = malloc((others + 1) * rule_size(width)), *end = rest;
	struct exact_table exact = { 0 };
	int error =
		rest ? exact_init(&exact, &part->tree.shape, model, part->count - others) : ENOMEM;

	for (size_t i = 0; i < part->count && !error; i++) {
		if (!exact_insert(&exact, rule_at(rules, i, width)))
			end = mempcpy(end, rule_at(rules, i, width), rule_size(width));
	}
	if (!error)
		error = place_others(part, rest, others);
	free(rest);
	exact_release(error ? &exact : &part->exact);
	if (!error)
		part->exact = exact;
	return error;
}

static int place_all(struct part *part, const struct rule *rules)
{
	unsigned int width = width_of(part);
	const struct rule *leader = majority_vote(rules, part->count, width);
	size_t others = 0;

	for (size_t i = 0; i < part->count; i++)
		others += !same_mask(leader, rule_at(rules, i, width), width);
	if (part->count > FEW_RULES && others <= part->count / OTHERS_FRACTION)
		return place_by_mask(part, rules, leader, others);

	int error = place_others(part, rules, part->count);

	if (!error)
		exact_release(&part->exact);
	return error;
}

/* Without memory everything stays where it is. */
static void reshare(struct part *part)
{
	part->peak = part->count;
	part->detours = 0;
	if (part->waiting_capacity < part->count && reserve_waiting(part, part->count))
		return;

	/* The other rules are copied in behind the waiting ones. */
	struct rule *end = hash_tree_collect(&part->tree, waiting_rule(part, part->waiting_count));

	end = exact_collect(&part->exact, end);
	if (part->snapshot)
		snapshot_collect(part->snapshot, end);
	if (place_all(part, part->waiting))
		return;
	end_waiting(part);
	part->changed = false;
}

/* Without memory some rules go on waiting, which is only slower. */
static void admit_waiting(struct part *part)
{
	for (; part->waiting_count; part->waiting_count--) {
		const struct rule *rule = waiting_rule(part, part->waiting_count - 1);

		if (exact_insert(&part->exact, rule))
			continue;
		if (hash_tree_insert(&part->tree, rule))
			return;
		hash_tree_compact(&part->tree);
	}
	end_waiting(part);
}

static bool remove_waiting(struct part *part, const struct rule *rule, size_t newest)
{
	for (size_t i = part->waiting_count; i-- && newest--;) {
		if (rules_are_alike(waiting_rule(part, i), rule, width_of(part))) {
			memmove(waiting_rule(part, i), waiting_rule(part, --part->waiting_count),
				rule_size(width_of(part)));
			return true;
		}
	}
	return false;
}

static bool remove_anywhere(struct part *part, const struct rule *rule)
{
	uint64_t age;

	/* Undoing the last insertion needs no tree. */
	if (remove_waiting(part, rule, 1))
		return true;
	if (part->waiting_count > part->count / RESHARE_FRACTION)
		reshare(part);
	admit_waiting(part);
	return exact_remove(&part->exact, rule) || hash_tree_remove(&part->tree, rule, &age) ||
	       (part->snapshot && snapshot_remove(part->snapshot, rule)) ||
	       remove_waiting(part, rule, SIZE_MAX);
}

bool part_remove(struct part *part, const struct rule *rule)
{
	if (!remove_anywhere(part, rule))
		return false;
	part->count--;
	part->changed = true;
	return true;
}

static bool is_time_to_reshare(const struct part *part)
{
	return part->waiting_count > part->count / RESHARE_FRACTION ||
	       part->count < part->peak / RESHARE_FRACTION ||
	       part->detours / part->patience > DETOURS_BASE + DETOURS_PER_RULE * part->count;
}

void part_search(struct part *part, enum vectors vectors, const struct key_batch *batch,
		 uint64_t frames, struct matches *matches)
{
	size_t detours = 0;

	if (part->changed && unlikely(is_time_to_reshare(part)))
		reshare(part);
	if (unlikely(part->waiting_count))
		admit_waiting(part);
	if (part->exact.count)
		exact_search(&part->exact, batch, frames, matches);
	if (part->snapshot)
		detours += snapshot_search(part->snapshot, vectors, batch, frames, matches);
	if (part->tree.count)
		detours += hash_tree_search(&part->tree, batch, frames, matches);
	if (unlikely(part->waiting_count))
		try_each_rule(part->waiting, part->waiting_count, &part->tree.shape, batch, frames,
			      matches);
	if (part->changed)
		part->detours += detours;
}
