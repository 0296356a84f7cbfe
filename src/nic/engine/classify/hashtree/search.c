/*
 * Searches a hash tree. The nodes on the root's chain of rests are taken for the whole batch at
 * once, in two passes so that the cache misses overlap. With exact rules that is all there is.
 */
#include "nic/engine/classify/hashtree/hash_tree.h"

struct search {
	const struct hash_tree *tree;
	const struct key_batch *batch;
	struct matches *matches;
	size_t detours;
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
		s->detours++;
		found |= search_below(
			s, node->slots[node_slot(node, s->batch->blocks[node->block][frame])],
			frame);
	}
	s->detours += link_length(link);
	return found | search_leaf(tree_leaf(tree, link), link_length(link), &tree->shape, s->batch,
				   frame, s->matches);
}

static ALWAYS_INLINE void search_slots(struct search *s, const struct hash_node *node,
				       uint64_t frames, const struct shape *shape)
{
	const struct key_batch *batch = s->batch;
	const struct key_block *keys = batch->blocks[node->block];
	const char *arena = s->tree->arena;
	struct matches *matches = s->matches;
	uint32_t links[KEY_BATCH];
	uint64_t missed = 0;

	for (uint64_t left = frames; left; left &= left - 1) {
		size_t frame = first_frame(left);

		links[frame] = node->slots[node_slot(node, keys[frame])];
		__builtin_prefetch(arena + link_offset(links[frame]));
		__builtin_prefetch(arena + link_offset(links[frame]) + rule_size(1) - 1);
	}
	for (uint64_t left = frames; left; left &= left - 1) {
		size_t frame = first_frame(left);
		uint32_t link = links[frame];

		if (likely(search_leaf((const struct rule *)(arena + link_offset(link)),
				       link_length(link), shape, batch, frame, matches)))
			continue;
		if (!link_is_node(link) || !search_below(s, link, frame))
			missed |= left & -left;
	}
	matches->frames |= frames & ~missed;
}

/* Those of the frames that a rule of this age could still win. */
static uint64_t still_open(const struct matches *matches, uint64_t frames, uint64_t age)
{
	for (uint64_t left = frames & matches->frames; left; left &= left - 1)
		frames ^= (uint64_t)(matches->ages[first_frame(left)] < age) << first_frame(left);
	return frames;
}

static ALWAYS_INLINE void search_chain(struct search *s, uint64_t frames, const struct shape *shape)
{
	const struct hash_tree *tree = s->tree;
	const struct key_batch *batch = s->batch;
	struct matches *matches = s->matches;
	uint32_t link = tree->root;
	uint64_t missed = 0;

	for (; frames && link_is_node(link); link = tree_node(tree, link)->rest) {
		frames = still_open(matches, frames, tree_node(tree, link)->oldest);
		search_slots(s, tree_node(tree, link), frames, shape);
		s->detours += link == tree->root ? 0 : __builtin_popcountll(frames);
	}
	if (!link_length(link))
		return;

	const struct rule *leaf = tree_leaf(tree, link);

	frames = still_open(matches, frames, leaf->age);
	for (uint64_t left = frames; left; left &= left - 1) {
		if (!search_leaf(leaf, link_length(link), shape, batch, first_frame(left), matches))
			missed |= left & -left;
	}
	matches->frames |= frames & ~missed;
	s->detours += (size_t)(link_length(link) - 1) * __builtin_popcountll(frames);
}

size_t hash_tree_search(const struct hash_tree *tree, const struct key_batch *batch,
			uint64_t frames, struct matches *matches)
{
	struct search search = { tree, batch, matches, 0 };

	if (is_flow_shape(&tree->shape))
		search_chain(&search, frames, &flow_shape);
	else
		search_chain(&search, frames, &tree->shape);
	return search.detours;
}
