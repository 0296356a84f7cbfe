/*
 * Within a cell some bits of the key are known. A rule hides a younger one there if it demands
 * nothing beyond those bits and what the younger one demands.
 */
#include "nic/engine/classify/rangetree/space.h"

/* Up to this many rules every pair is compared. Beyond it only the cheap cases are found. */
#define PAIRWISE_LIMIT 20

struct view {
	const struct rule *rules;
	unsigned int width;
	const struct pattern *known;
};

/* What is left of a rule's demands. */
static ALWAYS_INLINE struct pattern open_demands(struct view v, uint32_t index, unsigned int column)
{
	return pattern_without(&rule_at(v.rules, index, v.width)->patterns[column],
			       &v.known[column]);
}

static ALWAYS_INLINE bool hides(struct view v, uint32_t older, uint32_t younger)
{
	struct key_block more = { 0 };

	for (unsigned int column = 0; column < v.width; column++) {
		struct pattern open = open_demands(v, older, column);

		open = pattern_without(&open,
				       &rule_at(v.rules, younger, v.width)->patterns[column]);
		more = block_or(more, pattern_mask(&open));
	}
	return block_is_zero(more);
}

static ALWAYS_INLINE size_t drop_pairwise(struct view v, struct rule_list list)
{
	size_t kept = 0;

	for (size_t i = 0; i < list.count; i++) {
		uint32_t rule = list.items[i];
		bool hidden = false;

		for (size_t older = 0; older < kept; older++)
			hidden |= hides(v, list.items[older], rule);
		list.items[kept] = rule;
		kept += !hidden;
	}
	return kept;
}

/* Drops rules whose open demands repeat an older one's, and all after one that has none. */
static ALWAYS_INLINE size_t drop_repeats(struct view v, struct rule_list list, uint32_t *seen)
{
	unsigned int shift = __builtin_clzll(2 * list.count - 1);
	size_t kept = 0;

	/* Every place starts with the oldest rule, which is a fair guess at what hides another. */
	for (size_t i = 0; i < (size_t)1 << (64 - shift); i++)
		seen[i] = list.items[0];
	for (size_t i = 0; i < list.count; i++) {
		uint32_t rule = list.items[i];
		struct key_block any = { 0 };
		uint64_t hash = 0;

		for (unsigned int column = 0; column < v.width; column++) {
			struct pattern open = open_demands(v, rule, column);

			hash = pattern_hash(hash, &open);
			any = block_or(any, pattern_mask(&open));
		}

		uint32_t *like = &seen[hash >> shift];
		bool hidden = (i > 0) & hides(v, *like, rule);

		*like = list.items[kept] = rule;
		kept += !hidden;
		if (block_is_zero(any))
			break;
	}
	return kept;
}

static ALWAYS_INLINE size_t drop(struct view v, struct rule_list list, uint32_t *scratch)
{
	if (list.count > PAIRWISE_LIMIT / 2)
		list.count = drop_repeats(v, list, scratch);
	if (list.count <= PAIRWISE_LIMIT)
		list.count = drop_pairwise(v, list);
	return list.count;
}

size_t drop_hidden(const struct space *space, struct rule_list list, const struct cell *cell,
		   uint32_t *scratch)
{
	struct pattern known[KEY_BLOCKS];

	space_known_bits(space, cell, known);
	if (space->shape.width == 1)
		return drop((struct view){ space->rules, 1, known }, list, scratch);
	return drop((struct view){ space->rules, space->shape.width, known }, list, scratch);
}
