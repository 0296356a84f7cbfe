/* A tree's memory: handed out in order, and reclaimed by copying what is still linked. */
#include "nic/engine/classify/hashtree/hash_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "nic/util/macros.h"

#define TOLERATED_GARBAGE 16384

int hash_tree_reserve(struct hash_tree *tree, size_t size)
{
	/* Offset 0 stays unused, so that link 0 can mean nothing. */
	size_t used = MAX(tree->used, ARENA_UNIT);
	size_t needed = used + size;

	if (needed <= tree->capacity)
		return 0;
	if (needed > ARENA_MAX)
		return ENOMEM;

	size_t capacity = MIN(MAX(needed, tree->capacity + tree->capacity / 4), ARENA_MAX);
	char *arena = realloc(tree->arena, capacity);

	if (!arena)
		return ENOMEM;
	tree->arena = arena;
	tree->capacity = capacity;
	tree->used = used;
	return 0;
}

int hash_tree_allocate(struct hash_tree *tree, size_t size, size_t *offset)
{
	int error = hash_tree_reserve(tree, size);

	if (error)
		return error;
	*offset = tree->used;
	tree->used += size;
	return 0;
}

/* Copies what *link leads to, and points it at the copy. `to` has room for all of it. */
static void move_subtree(struct hash_tree *to, const struct hash_tree *from, uint32_t *link)
{
	while (*link) {
		unsigned int length = link_length(*link);
		size_t size = length ? length * rule_size(from->shape.width)
				     : node_size(tree_node(from, *link));

		memcpy(to->arena + to->used, from->arena + link_offset(*link), size);
		*link = link_to(to->used, length);
		to->used += size;
		if (length)
			return;

		struct hash_node *node = tree_node(to, *link);

		for (size_t slot = 0; slot < node_slot_count(node); slot++)
			move_subtree(to, from, &node->slots[slot]);
		link = &node->rest;
	}
}

void hash_tree_compact(struct hash_tree *tree)
{
	size_t live = tree->used - tree->garbage;

	if (tree->garbage <= live + TOLERATED_GARBAGE)
		return;

	struct hash_tree copy = { .shape = tree->shape, .root = tree->root, .count = tree->count };

	if (hash_tree_reserve(&copy, live))
		return;
	move_subtree(&copy, tree, &copy.root);
	free(tree->arena);
	*tree = copy;
}

void hash_tree_clear(struct hash_tree *tree)
{
	free(tree->arena);
	*tree = (struct hash_tree){ .shape = tree->shape };
}
