/*
 * Changes a tree in place. A new rule follows its path to a leaf, which is built anew with it; so
 * is any node on the way that has doubled since it was planned. That keeps the tree close to what
 * a fresh build would give, at a constant share of a build for each rule.
 */
#include "nic/engine/classify/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "nic/util/macros.h"

static size_t subtree_count(const struct tree *tree, uint32_t link)
{
	return link_is_node(link) ? tree_node(tree, link)->count : link_length(link);
}

/* Copies a subtree's rules to *end and advances it. Returns the subtree's size in the arena. */
static size_t collect(const struct tree *tree, uint32_t link, char **end)
{
	size_t size = 0;

	for (; link_is_node(link); link = tree_node(tree, link)->rest) {
		const struct node *node = tree_node(tree, link);

		size += node_size(node);
		for (size_t slot = 0; slot < node_slot_count(node); slot++) {
			if (node->slots[slot])
				size += collect(tree, node->slots[slot], end);
		}
	}
	if (link) {
		size_t leaf_size = link_length(link) * rule_size(tree->shape.width);

		*end = mempcpy(*end, tree_leaf(tree, link), leaf_size);
		size += leaf_size;
	}
	return size;
}

/* Builds in `to` a subtree of the rules under *link in `from` and some more, and updates *link. */
static int build_with(struct tree *to, struct tree *from, uint32_t *link, unsigned int depth,
		      const struct rule *more, size_t more_count)
{
	if (!*link)
		return tree_build(to, more, more_count, depth, link);

	size_t count = subtree_count(from, *link) + more_count;
	size_t size = rule_size(from->shape.width);
	struct rule *rules = malloc(count * size);
	char *end = (char *)rules;

	if (!rules)
		return ENOMEM;

	size_t old_size = collect(from, *link, &end);

	if (more_count)
		memcpy(end, more, more_count * size);

	int error = tree_build(to, rules, count, depth, link);

	if (!error)
		from->garbage += old_size;
	free(rules);
	return error;
}

int tree_rebuild(struct tree *tree, const struct rule *rules, size_t count)
{
	struct tree fresh = { .shape = tree->shape, .count = tree->count + count };
	uint32_t root = tree->root;
	int error = tree_reserve(&fresh, fresh.count * rule_size(tree->shape.width));

	if (!error)
		error = build_with(&fresh, tree, &root, 0, rules, count);
	if (error) {
		tree_clear(&fresh);
		return error;
	}
	fresh.root = root;
	tree_clear(tree);
	*tree = fresh;
	return 0;
}

/* The slot for a rule, or NULL if it belongs in the rest. */
static uint32_t *slot_for(struct node *node, const struct rule *rule)
{
	const struct pattern *pattern = &rule->patterns[node->column];

	if (!pattern_fixes(pattern, node->bits))
		return NULL;
	return &node->slots[node_slot(node, pattern->ones)];
}

/* Nodes without bits only hold leaves together: below them a new rule would deepen the tree. */
static uint32_t *way_down(struct node *node, const struct rule *rule)
{
	uint32_t *slot = block_is_zero(node->bits) ? NULL : slot_for(node, rule);

	return slot ? slot : &node->rest;
}

int tree_insert(struct tree *tree, const struct rule *rule)
{
	unsigned int depth = 0, steps = 0;
	uint32_t link = tree->root;

	for (; link_is_node(link); steps++) {
		struct node *node = tree_node(tree, link);
		const uint32_t *next = way_down(node, rule);

		if (node->count >= 2 * node->planned)
			break;
		depth += next != &node->rest;
		link = *next;
	}

	int error = build_with(tree, tree, &link, depth, rule, 1);

	if (error)
		return error;

	/* Only now is it certain that the rule goes in, and where the arena is. */
	uint32_t *place = &tree->root;

	while (steps--) {
		struct node *node = tree_node(tree, *place);

		place = way_down(node, rule);
		node->count++;
		node->slotted += place != &node->rest;
		node->oldest = MIN(node->oldest, rule->age);
	}
	*place = link;
	tree->count++;
	return 0;
}

static bool remove_from_leaf(struct tree *tree, uint32_t *link, const struct rule *rule)
{
	unsigned int width = tree->shape.width, length = link_length(*link);

	for (unsigned int i = 0; i < length; i++) {
		struct rule *found = rule_at(tree_leaf(tree, *link), i, width);

		if (!rules_are_alike(found, rule, width))
			continue;
		memmove(found, rule_at(found, 1, width), (length - 1 - i) * rule_size(width));
		*link = length > 1 ? link_to(link_offset(*link), length - 1) : 0;
		tree->garbage += rule_size(width);
		return true;
	}
	return false;
}

static bool remove_below(struct tree *tree, uint32_t *top, const struct rule *rule)
{
	struct node *holder = NULL;
	uint32_t *link = top;

	while (!holder && link_is_node(*link)) {
		struct node *node = tree_node(tree, *link);
		uint32_t *slot = slot_for(node, rule);

		if (slot && remove_below(tree, slot, rule))
			holder = node;
		else
			link = &node->rest;
	}
	if (!holder && !remove_from_leaf(tree, link, rule))
		return false;
	for (; top != link; top = &tree_node(tree, *top)->rest)
		tree_node(tree, *top)->count--;
	if (holder) {
		holder->count--;
		if (!--holder->slotted) {
			tree->garbage += node_size(holder);
			*link = holder->rest;
		}
	}
	return true;
}

bool tree_remove(struct tree *tree, const struct rule *rule)
{
	if (!remove_below(tree, &tree->root, rule))
		return false;
	tree->count--;
	return true;
}
