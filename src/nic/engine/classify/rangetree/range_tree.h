/*
 * A decision tree that branches by comparison. It is built once and then only read.
 *
 * A node cuts one field of the key into up to sixteen ranges. A rule lies under every range that
 * it reaches into, unless an older rule there hides it, so a search follows a single path. That
 * ends at a leaf of a few candidates, which are then tested in full.
 */
#pragma once

#include <endian.h>

#include "nic/engine/classify/parse.h"
#include "nic/engine/classify/rule.h"

#define FANOUT_BITS 4
#define FANOUT (1 << FANOUT_BITS)
#define GROUP_SIZE 4

/*
 * A branch is a byte offset in the tree, with BRANCH_NODE added for a node. For a leaf it is that
 * of the first group, with BRANCH_MORE_UNIT added for each further one.
 */
enum {
	BRANCH_NODE = 1,
	BRANCH_MORE_UNIT = 2,
	BRANCH_MORE_MASK = 14,
};

struct field_place {
	uint16_t word_at; /* in bytes from frame 0's key in a batch */
	uint16_t shift;	  /* the bits before the field in that word */
};

/* A cache line to compare with, and one to branch by. */
struct range_node {
	int32_t last[FANOUT - 1]; /* where each range ends, or INT32_MAX */
	struct field_place field;
	uint32_t branches[FANOUT];
};

/*
 * A rule goes by its rank: its byte offset in an array that is sorted by age. A candidate too
 * many does no harm, so short groups are filled by repetition.
 */
struct group {
	uint32_t ranks[GROUP_SIZE];
};

#define NO_RANK UINT32_MAX

struct range_tree {
	/* The root is a table of branches, indexed by the top bits of a field. */
	struct field_place root_field;
	unsigned int root_bits;
	uint32_t root_at;
	uint32_t first_rank;
	char *base;
};

static inline struct rule *ranked_rule(const struct rule *rules, uint32_t rank)
{
	return (struct rule *)((const char *)rules + rank);
}

/* Fields are compared at the top of a word, and as signed numbers, which all vector units can. */
static inline int32_t as_coordinate(uint32_t value)
{
	return (int32_t)(value ^ UINT32_C(1) << 31);
}

static inline const struct range_node *branch_node(const char *base, uint32_t branch)
{
	return (const struct range_node *)(base - BRANCH_NODE + branch);
}

static inline const struct group *branch_group(const char *base, uint32_t branch)
{
	return (const struct group *)(base + (branch & ~BRANCH_MORE_MASK));
}

/* The bits that follow the field do not matter, since every range ends on all of them set. */
static inline uint32_t field_at_top(struct field_place field, const struct key_batch *batch,
				    size_t frame)
{
	uint32_t word;

	memcpy(&word, (const char *)&batch->blocks[0][frame] + field.word_at, sizeof(word));
	return be32toh(word) << field.shift % 32;
}
