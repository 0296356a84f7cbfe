/* Searches a tree. */
#include "nic/engine/classify/search.h"

static void search_below(const struct tree *tree, uint32_t link, const struct key_batch *batch,
			 unsigned int frame, struct matches *matches)
{
	for (; link_is_node(link); link = tree_node(tree, link)->rest) {
		const struct node *node = tree_node(tree, link);

		if (node->oldest > matches->ages[frame])
			return;
		search_below(tree, node->slots[node_slot(node, batch->blocks[node->block][frame])],
			     batch, frame, matches);
	}
	for (unsigned int i = 0; i < link_length(link); i++)
		try_rule(rule_at(tree_leaf(tree, link), i, tree->shape.width), &tree->shape, batch,
			 frame, matches);
}

void tree_search(const struct tree *tree, const struct key_batch *batch, uint64_t frames,
		 struct matches *matches)
{
	for (; frames; frames &= frames - 1)
		search_below(tree, tree->root, batch, __builtin_ctzll(frames), matches);
}
