/*
 * A decision tree that branches by hashing.
 *
 * A node names some bits of one key block. A rule that fixes all of them lies under the slot that
 * its values hash to; any other lies under the node's `rest`. A search therefore follows both the
 * frame's slot and the rest. Leaves are short arrays of whole rules, oldest first. Every rule is
 * stored once, so memory is linear and a change touches one path.
 *
 * Nodes and leaves lie in one arena and refer to each other by offset.
 */
#pragma once

#include "nic/engine/classify/matches.h"

/* A link is a node, a leaf with its length, or 0 for nothing. */
#define LINK_LENGTH_BITS 6
#define LEAF_MAX ((1u << LINK_LENGTH_BITS) - 1)
#define ARENA_UNIT 16
#define ARENA_MAX ((size_t)ARENA_UNIT << (32 - LINK_LENGTH_BITS))

/* So few rules are always a leaf. */
#define SHORT_LEAF 4

/* No path follows more slots than this. */
#define TREE_MAX_DEPTH 24

struct hash_node {
	struct key_block bits;
	struct key_block multiplier;
	uint64_t oldest; /* no rule under the slots or the rest is older */
	uint32_t rest;
	uint8_t column;	  /* which of the shape's blocks */
	uint8_t block;	  /* the same, as a block of the key */
	uint8_t shift;	  /* 64 less the logarithm of the number of slots */
	uint32_t slotted; /* rules under the slots */
	uint32_t count;	  /* those and the rules under the rest */
	uint32_t planned; /* the count when the node was built */
	uint32_t slots[];
};

struct hash_tree {
	struct shape shape;
	uint32_t root;
	size_t count;

	char *arena;
	size_t capacity;
	size_t used;
	size_t garbage; /* the part of `used` that nothing links to */
};

static inline unsigned int link_length(uint32_t link)
{
	return link & LEAF_MAX;
}

static inline bool link_is_node(uint32_t link)
{
	return link && !link_length(link);
}

static inline size_t link_offset(uint32_t link)
{
	return (size_t)(link >> LINK_LENGTH_BITS) * ARENA_UNIT;
}

static inline uint32_t link_to(size_t offset, unsigned int length)
{
	return (uint32_t)(offset / ARENA_UNIT) << LINK_LENGTH_BITS | length;
}

static inline struct hash_node *tree_node(const struct hash_tree *tree, uint32_t link)
{
	return (struct hash_node *)(tree->arena + link_offset(link));
}

static inline struct rule *tree_leaf(const struct hash_tree *tree, uint32_t link)
{
	return (struct rule *)(tree->arena + link_offset(link));
}

static inline size_t node_slot_count(const struct hash_node *node)
{
	return (size_t)1 << (64 - node->shift);
}

static inline size_t node_size(const struct hash_node *node)
{
	size_t size = offsetof(struct hash_node, slots) + node_slot_count(node) * sizeof(uint32_t);

	return (size + ARENA_UNIT - 1) / ARENA_UNIT * ARENA_UNIT;
}

static inline size_t node_slot(const struct hash_node *node, struct key_block key)
{
	key = block_and(key, node->bits);
	return (key.half[0] * node->multiplier.half[0] + key.half[1] * node->multiplier.half[1]) >>
	       node->shift;
}

/* arena.c */

/* Makes room for `size` more bytes. This and hash_tree_allocate() may move the arena. */
int hash_tree_reserve(struct hash_tree *tree, size_t size);
int hash_tree_allocate(struct hash_tree *tree, size_t size, size_t *offset);

/* Gives back unused memory, if there is much of it and the means to do so. */
void hash_tree_compact(struct hash_tree *tree);

/* Leaves an empty tree of the same shape. */
void hash_tree_clear(struct hash_tree *tree);

/* build.c */

/*
 * Builds a subtree that nothing links to yet from an array of rules outside the arena. At
 * TREE_MAX_DEPTH it makes no more cuts.
 */
int hash_tree_build(struct hash_tree *tree, const struct rule *rules, size_t count,
		    unsigned int depth, uint32_t *link);

/* update.c: a failure changes nothing. */

int hash_tree_insert(struct hash_tree *tree, const struct rule *rule);

/* Replaces the tree's rules with those of an array. */
int hash_tree_plant(struct hash_tree *tree, const struct rule *rules, size_t count);

/* Removes the rule with the same patterns, if there is one. Needs no memory. */
bool hash_tree_remove(struct hash_tree *tree, const struct rule *rule);

/* Copies all the rules, and returns the end of the copy. */
struct rule *hash_tree_collect(const struct hash_tree *tree, struct rule *to);

/* search.c */

/* Returns its steps: how many nodes and rules it met. */
size_t hash_tree_search(const struct hash_tree *tree, const struct key_batch *batch,
			uint64_t frames, struct matches *matches);
