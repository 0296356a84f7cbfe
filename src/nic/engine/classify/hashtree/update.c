/*
 * Changes a tree in place. A new rule follows its path to a leaf, which is built anew with it; so
 * is any node on the way that has doubled since it was planned. That keeps the tree close to what
 * a fresh build would give, at a constant share of a build for each rule.
 */
#include "nic/engine/classify/hashtree/hash_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "nic/util/macros.h"

static size_t subtree_count(const struct hash_tree *tree, uint32_t link)
{
	return link_is_node(link) ? tree_node(tree, link)->count : link_length(link);
}

/* Copies a subtree's rules to *end and advances it. Returns the subtree's size in the arena. */
static size_t collect(const struct hash_tree *tree, uint32_t link, char **end)
{
	size_t size = 0;

	for (; link_is_node(link); link = tree_node(tree, link)->rest) {
		const struct hash_node *node = tree_node(tree, link);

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

struct rule *hash_tree_collect(const struct hash_tree *tree, struct rule *to)
{
	char *end = (char *)to;

	collect(tree, tree->root, &end);
	return (struct rule *)end;
}

int hash_tree_plant(struct hash_tree *tree, const struct rule *rules, size_t count)
{
	struct hash_tree fresh = { .shape = tree->shape, .count = count };

	if (count && (hash_tree_reserve(&fresh, count * rule_size(tree->shape.width)) ||
		      hash_tree_build(&fresh, rules, count, 0, &fresh.root))) {
		hash_tree_clear(&fresh);
		return ENOMEM;
	}
	hash_tree_clear(tree);
	*tree = fresh;
	return 0;
}

/* Builds a subtree of the rules under *link and one more, and updates *link. */
static int build_with(struct hash_tree *tree, uint32_t *link, unsigned int depth,
		      const struct rule *rule)
{
	size_t count = subtree_count(tree, *link) + 1, size = rule_size(tree->shape.width);
	struct rule *rules = malloc(count * size);

	if (!rules)
		return ENOMEM;

	char *end = mempcpy(rules, rule, size);
	size_t old_size = collect(tree, *link, &end);
	int error = hash_tree_build(tree, rules, count, depth, link);

	if (!error)
		tree->garbage += old_size;
	free(rules);
	return error;
}

/* The slot for a rule, or NULL if it belongs in the rest. */
static uint32_t *slot_for(struct hash_node *node, const struct rule *rule)
{
	const struct pattern *pattern = &rule->patterns[node->column];

	if (!pattern_fixes(pattern, node->bits))
		return NULL;
	return &node->slots[node_slot(node, pattern->ones)];
}

/* Nodes without bits only hold leaves together: below them a new rule would deepen the tree. */
static uint32_t *way_down(struct hash_node *node, const struct rule *rule)
{
	uint32_t *slot = block_is_zero(node->bits) ? NULL : slot_for(node, rule);

	return slot ? slot : &node->rest;
}

int hash_tree_insert(struct hash_tree *tree, const struct rule *rule)
{
	unsigned int depth = 0, steps = 0;
	uint32_t link = tree->root;

	for (; link_is_node(link); steps++) {
		struct hash_node *node = tree_node(tree, link);
		const uint32_t *next = way_down(node, rule);

		if (node->count >= 2 * node->planned)
			break;
		depth += next != &node->rest;
		link = *next;
	}

	/* A long leaf was not worth cutting, and is not asked again until it has doubled. */
	if (link_length(link) > SHORT_LEAF && !powerof2(link_length(link) + 1))
		depth = TREE_MAX_DEPTH;

	int error = build_with(tree, &link, depth, rule);

	if (error)
		return error;

	/* Only now is it certain that the rule goes in, and where the arena is. */
	uint32_t *place = &tree->root;

	while (steps--) {
		struct hash_node *node = tree_node(tree, *place);

		place = way_down(node, rule);
		node->count++;
		node->slotted += place != &node->rest;
		node->oldest = MIN(node->oldest, rule->age);
	}
	*place = link;
	tree->count++;
	return 0;
}

static bool remove_from_leaf(struct hash_tree *tree, uint32_t *link, const struct rule *rule)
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

static bool remove_below(struct hash_tree *tree, uint32_t *top, const struct rule *rule)
{
	struct hash_node *holder = NULL;
	uint32_t *link = top;

	while (!holder && link_is_node(*link)) {
		struct hash_node *node = tree_node(tree, *link);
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

bool hash_tree_remove(struct hash_tree *tree, const struct rule *rule)
{
	if (!remove_below(tree, &tree->root, rule))
		return false;
	tree->count--;
	return true;
}
