/*
 * Rules compiled into a forest or a bit table, which take no more. A forest cannot lose any either.
 * A rule that is removed is only marked, and a frame that is led to it goes on to the bit table.
 */
#pragma once

#include "nic/engine/classify/bit_table.h"
#include "nic/engine/classify/rangetree/forest.h"

struct snapshot {
	struct shape shape;
	struct rule *rules; /* oldest first */
	size_t count;
	struct forest forest;	/* or no trees */
	struct bit_table table; /* beside a forest, no sets until a frame needs them */
	uint32_t *places;	/* of the rules, hashed by pattern; NULL until a removal needs it */
};

enum snapshot_kind {
	SNAPSHOT_FOREST,
	SNAPSHOT_BIT_TABLE,
};

/* Copies an array of two or more rules. E2BIG for rules that a forest does not suit. */
int snapshot_create(struct snapshot **snapshot, enum snapshot_kind kind, const struct shape *shape,
		    const struct rule *rules, size_t count);
void snapshot_destroy(struct snapshot *snapshot);

/* Removes the rule with the same patterns, if there is one. It cannot fail for lack of memory. */
bool snapshot_remove(struct snapshot *snapshot, const struct rule *rule);

/* Copies the rules that remain. */
void snapshot_collect(const struct snapshot *snapshot, struct rule *to);

/* Returns the steps that removed rules cost, as hash_tree_search() counts them. */
size_t snapshot_search(struct snapshot *snapshot, enum vectors vectors,
		       const struct key_batch *batch, uint64_t frames, struct matches *matches);
