/* Builds a subtree from the top down. */
#include "nic/engine/classify/hashtree/hash_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "nic/engine/classify/hashtree/cut.h"
#include "nic/util/macros.h"

/* Sparse slots seldom mix groups, and turn most frames that match nothing away at once. */
#define SLOTS_PER_RULE 2

struct builder {
	struct hash_tree *tree;
	struct cutter *cutter;
	/* As long as the whole array of rules, and used by one node at a time. */
	const struct rule **spare;
	uint32_t *hashes;
	uint32_t *tally; /* as long as the largest node's slots */
};

/* Some of the rules, to be reordered at will. */
struct span {
	const struct rule **rules;
	size_t count;
};

static int build(struct builder *b, struct span span, unsigned int depth, uint32_t *link);

static unsigned int slot_bits(size_t rules)
{
	return 64 - __builtin_clzll(rules * SLOTS_PER_RULE - 1);
}

static int build_leaf(struct hash_tree *tree, struct span span, uint32_t *link)
{
	size_t size = rule_size(tree->shape.width), offset;
	int error = hash_tree_allocate(tree, span.count * size, &offset);

	if (error)
		return error;
	for (size_t i = 1; i < span.count; i++) {
		const struct rule *rule = span.rules[i];
		size_t place = i;

		for (; place && span.rules[place - 1]->age > rule->age; place--)
			span.rules[place] = span.rules[place - 1];
		span.rules[place] = rule;
	}
	for (size_t i = 0; i < span.count; i++)
		memcpy(tree->arena + offset + i * size, span.rules[i], size);
	*link = link_to(offset, span.count);
	return 0;
}

/* Every node hashes differently, so that groups which share a slot part at the next level. */
static uint64_t odd_multiplier(uint64_t seed)
{
	seed = (seed + 1) * 0x9e3779b97f4a7c15;
	seed = (seed ^ seed >> 30) * 0xbf58476d1ce4e5b9;
	seed = (seed ^ seed >> 27) * 0x94d049bb133111eb;
	return (seed ^ seed >> 31) | 1;
}

/* Moves the rules that fix the cut's bits to the front, and counts them. */
static size_t gather_fitting(struct span span, const struct cut *cut)
{
	size_t fitting = 0;

	for (size_t i = 0; i < span.count; i++) {
		const struct rule *rule = span.rules[i];

		if (pattern_fixes(&rule->patterns[cut->column], cut->bits)) {
			span.rules[i] = span.rules[fitting];
			span.rules[fitting++] = rule;
		}
	}
	return fitting;
}

/* Hashes the rules, and gives the node as many slots as their distinct values need. */
static void size_slots(struct builder *b, struct hash_node *node, struct span span)
{
	unsigned int most_bits = slot_bits(span.count);
	size_t groups = 0;

	node->shift = 64 - most_bits;
	memset(b->tally, 0, sizeof(uint32_t) << most_bits);
	for (size_t i = 0; i < span.count; i++) {
		b->hashes[i] = node_slot(node, span.rules[i]->patterns[node->column].ones);
		groups += !b->tally[b->hashes[i]]++;
	}

	unsigned int bits = MIN(slot_bits(2 * groups), most_bits);

	node->shift = 64 - bits;
	for (size_t i = 0; i < span.count; i++)
		b->hashes[i] >>= most_bits - bits;
}

/* Orders the rules by slot, and leaves in each slot the place where its rules end. */
static void sort_by_slot(struct builder *b, struct hash_node *node, struct span span)
{
	uint32_t start = 0;

	memset(node->slots, 0, node_slot_count(node) * sizeof(uint32_t));
	for (size_t i = 0; i < span.count; i++)
		node->slots[b->hashes[i]]++;
	for (size_t slot = 0; slot < node_slot_count(node); slot++) {
		uint32_t count = node->slots[slot];

		node->slots[slot] = start;
		start += count;
	}
	for (size_t i = 0; i < span.count; i++)
		b->spare[node->slots[b->hashes[i]]++] = span.rules[i];
	memcpy(span.rules, b->spare, span.count * sizeof(*span.rules));
}

static int build_slots(struct builder *b, uint32_t link, struct span span, unsigned int depth)
{
	size_t slot_count = node_slot_count(tree_node(b->tree, link));
	uint32_t start = 0;

	for (size_t slot = 0; slot < slot_count; slot++) {
		uint32_t end = tree_node(b->tree, link)->slots[slot], child = 0;

		if (end > start) {
			int error = build(b, (struct span){ span.rules + start, end - start },
					  depth + 1, &child);

			if (error)
				return error;
		}
		tree_node(b->tree, link)->slots[slot] = child;
		start = end;
	}
	return 0;
}

/* Builds a node, all but its rest, over the first `slotted` of the rules. */
static int build_node(struct builder *b, struct span span, size_t slotted, const struct cut *cut,
		      unsigned int depth, uint32_t *link)
{
	struct hash_tree *tree = b->tree;
	struct hash_node node = {
		.bits = cut->bits,
		.multiplier = { { odd_multiplier(tree->used), odd_multiplier(tree->used + 1) } },
		.oldest = UINT64_MAX,
		.column = cut->column,
		.block = tree->shape.blocks[cut->column],
		.slotted = slotted,
		.count = span.count,
		.planned = span.count,
	};
	size_t offset;

	for (size_t i = 0; i < span.count; i++)
		node.oldest = MIN(node.oldest, span.rules[i]->age);
	span.count = slotted;
	size_slots(b, &node, span);

	int error = hash_tree_allocate(tree, node_size(&node), &offset);

	if (error)
		return error;
	*link = link_to(offset, 0);
	*tree_node(tree, *link) = node;
	sort_by_slot(b, tree_node(tree, *link), span);
	return build_slots(b, *link, span, depth);
}

/* Returns how many rules, now at the front, go under a node's slots; 0 if a leaf takes all. */
static size_t plan_node(struct builder *b, struct span span, unsigned int depth, struct cut *cut)
{
	if (span.count <= SHORT_LEAF)
		return 0;
	if (depth + 1 < TREE_MAX_DEPTH &&
	    choose_cut(b->cutter, span.rules, span.count, b->tree->shape.width, cut))
		return gather_fitting(span, cut);
	/* Rules that cannot be told apart hang, a full leaf each, from nodes without bits. */
	*cut = (struct cut){ 0 };
	return span.count > LEAF_MAX ? LEAF_MAX : 0;
}

static int build(struct builder *b, struct span span, unsigned int depth, uint32_t *link)
{
	uint32_t previous = 0;

	while (span.count) {
		struct cut cut;
		size_t slotted = plan_node(b, span, depth, &cut);
		uint32_t next;
		int error = slotted ? build_node(b, span, slotted, &cut, depth, &next)
				    : build_leaf(b->tree, span, &next);

		if (error)
			return error;
		*(previous ? &tree_node(b->tree, previous)->rest : link) = next;
		if (!slotted)
			break;
		previous = next;
		span = (struct span){ span.rules + slotted, span.count - slotted };
	}
	return 0;
}

static int build_large(struct builder *b, struct span span, unsigned int depth, uint32_t *link)
{
	int error = ENOMEM;

	b->cutter = cutter_create();
	b->spare = malloc(span.count * sizeof(*b->spare));
	b->hashes = malloc(span.count * sizeof(*b->hashes));
	b->tally = malloc(sizeof(*b->tally) << slot_bits(span.count));
	if (b->cutter && b->spare && b->hashes && b->tally)
		error = build(b, span, depth, link);
	free(b->cutter);
	free(b->spare);
	free(b->hashes);
	free(b->tally);
	return error;
}

int hash_tree_build(struct hash_tree *tree, const struct rule *rules, size_t count,
		    unsigned int depth, uint32_t *link)
{
	struct builder builder = { .tree = tree };
	struct span span = { malloc(count * sizeof(*span.rules)), count };
	size_t used = tree->used;

	if (!span.rules)
		return ENOMEM;
	for (size_t i = 0; i < count; i++)
		span.rules[i] = rule_at(rules, i, tree->shape.width);

	int error = count <= SHORT_LEAF ? build_leaf(tree, span, link)
					: build_large(&builder, span, depth, link);

	if (error)
		tree->used = used;
	free(span.rules);
	return error;
}
