/* A treap ordered by start, whose priorities are hashes of the nodes' addresses. */
#include "nic/util/interval_tree.h"

static uint64_t priority(const struct interval *node)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t hash = (uintptr_t)node * golden_ratio;

	return (hash ^ hash >> 32) * golden_ratio;
}

static bool precedes(const struct interval *a, const struct interval *b)
{
	if (a->range.start != b->range.start)
		return a->range.start < b->range.start;
	return (uintptr_t)a < (uintptr_t)b;
}

static struct interval *refresh(struct interval *node)
{
	node->subtree_end = node->range.end;
	if (node->left)
		node->subtree_end = MAX(node->subtree_end, node->left->subtree_end);
	if (node->right)
		node->subtree_end = MAX(node->subtree_end, node->right->subtree_end);
	return node;
}

static void split(struct interval *tree, const struct interval *at, struct interval **before,
		  struct interval **after)
{
	if (!tree) {
		*before = *after = NULL;
	} else if (precedes(tree, at)) {
		split(tree->right, at, &tree->right, after);
		*before = refresh(tree);
	} else {
		split(tree->left, at, before, &tree->left);
		*after = refresh(tree);
	}
}

static struct interval *join(struct interval *before, struct interval *after)
{
	if (!before || !after)
		return before ? before : after;
	if (priority(before) > priority(after)) {
		before->right = join(before->right, after);
		return refresh(before);
	}
	after->left = join(before, after->left);
	return refresh(after);
}

void interval_insert(struct interval **tree, struct interval *interval)
{
	struct interval *root = *tree;

	if (root && priority(root) > priority(interval)) {
		interval_insert(precedes(interval, root) ? &root->left : &root->right, interval);
		refresh(root);
		return;
	}
	split(root, interval, &interval->left, &interval->right);
	*tree = refresh(interval);
}

void interval_remove(struct interval **tree, struct interval *interval)
{
	struct interval *root = *tree;

	if (root == interval) {
		*tree = join(root->left, root->right);
		return;
	}
	interval_remove(precedes(interval, root) ? &root->left : &root->right, interval);
	refresh(root);
}

bool interval_any_overlaps(const struct interval *tree, struct range range)
{
	while (tree && range_is_empty(range_common(tree->range, range))) {
		bool left_reaches = tree->left && tree->left->subtree_end > range.start;

		tree = left_reaches ? tree->left : tree->right;
	}
	return tree;
}

void interval_visit(struct interval *tree, struct range range,
		    void (*visit)(struct interval *interval, void *argument), void *argument)
{
	for (; tree && tree->subtree_end > range.start; tree = tree->right) {
		interval_visit(tree->left, range, visit, argument);
		if (tree->range.start >= range.end)
			return;
		if (tree->range.end > range.start)
			visit(tree, argument);
	}
}
