/* Searches a hash tree. */
#include "nic/engine/classify/hashtree/hash_tree.h"

struct search {
	const struct hash_tree *tree;
	const struct key_batch *batch;
	struct matches *matches;
	size_t steps;
};

static ALWAYS_INLINE bool search_leaf(const struct rule *rule, unsigned int length,
				      const struct shape *shape, const struct key_batch *batch,
				      size_t frame, struct matches *matches)
{
	for (; length; length--, rule = rule_at(rule, 1, shape->width)) {
		if (likely(rule_matches(rule, shape, batch, frame))) {
			offer_match(matches, frame, rule);
			return true;
		}
	}
	return false;
}

static bool search_below(struct search *s, uint32_t link, size_t frame)
{
	const struct hash_tree *tree = s->tree;
	bool found = false;

	for (; link_is_node(link); link = tree_node(tree, link)->rest) {
		const struct hash_node *node = tree_node(tree, link);

		if (node->oldest > s->matches->ages[frame])
			return found;
		s->steps++;
		found |= search_below(
			s, node->slots[node_slot(node, s->batch->blocks[node->block][frame])],
			frame);
	}
	s->steps += link_length(link);
	return found | search_leaf(tree_leaf(tree, link), link_length(link), &tree->shape, s->batch,
				   frame, s->matches);
}

static ALWAYS_INLINE void search_each(struct search *s, uint64_t frames, const struct shape *shape)
{
	uint32_t root = s->tree->root;
	const struct rule *leaf = tree_leaf(s->tree, root);
	uint64_t missed = 0;

	for (uint64_t left = frames; left; left &= left - 1) {
		size_t frame = first_frame(left);

		if (link_length(root) ? !search_leaf(leaf, link_length(root), shape, s->batch,
						     frame, s->matches)
				      : !search_below(s, root, frame))
			missed |= left & -left;
	}
	s->matches->frames |= frames & ~missed;
	s->steps += (size_t)link_length(root) * __builtin_popcountll(frames);
}

static uint64_t frames_matching(const struct rule *rule, const struct shape *shape,
				const struct key_batch *batch, uint64_t frames)
{
	for (unsigned int column = 0; column < shape->width; column++) {
		const struct key_block *keys = batch->blocks[shape->blocks[column]];
		const struct pattern pattern = rule->patterns[column];

		if (block_is_zero(pattern_mask(&pattern)))
			continue;
		for (uint64_t left = frames; left; left &= left - 1) {
			if (!block_is_zero(pattern_conflicts(&pattern, keys[first_frame(left)])))
				frames &= ~(left & -left);
		}
	}
	return frames;
}

/* For a tree that is one leaf, such as a port's few addresses: each rule skips what it ignores. */
static void search_rule_by_rule(struct search *s, uint64_t frames)
{
	const struct shape *shape = &s->tree->shape;
	const struct rule *leaf = tree_leaf(s->tree, s->tree->root);
	unsigned int length = link_length(s->tree->root);

	s->steps += (size_t)length * __builtin_popcountll(frames);
	for (unsigned int i = 0; i < length && frames; i++) {
		const struct rule *rule = rule_at(leaf, i, shape->width);
		uint64_t matching = frames_matching(rule, shape, s->batch, frames);

		s->matches->frames |= matching;
		frames &= ~matching;
		for (; matching; matching &= matching - 1)
			offer_match(s->matches, first_frame(matching), rule);
	}
}

size_t hash_tree_search(const struct hash_tree *tree, const struct key_batch *batch,
			uint64_t frames, struct matches *matches)
{
	struct search search = { tree, batch, matches, 0 };

	if (is_flow_shape(&tree->shape))
		search_each(&search, frames, &flow_shape);
	else if (link_length(tree->root))
		search_rule_by_rule(&search, frames);
	else
		search_each(&search, frames, &tree->shape);
	return search.steps;
}
