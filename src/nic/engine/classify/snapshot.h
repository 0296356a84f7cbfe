/*
 * Rules compiled into a forest, which cannot change. A rule that is removed is only marked, and a
 * frame that the forest leads to it is looked up again in a hash tree of those that remain.
 */
#pragma once

#include "nic/engine/classify/hashtree/hash_tree.h"
#include "nic/engine/classify/rangetree/forest.h"

struct snapshot {
	struct rule *rules; /* oldest first */
	size_t count;
	size_t removed;
	struct forest forest;
	struct hash_tree remaining; /* empty until a removal needs it */
};

/* Copies an array of rules. E2BIG for rules that a forest does not suit. */
int snapshot_create(struct snapshot **snapshot, const struct shape *shape, const struct rule *rules,
		    size_t count);
void snapshot_destroy(struct snapshot *snapshot);

/* Removes the rule with the same patterns, if there is one. It cannot fail for lack of memory. */
bool snapshot_remove(struct snapshot *snapshot, const struct rule *rule);

/* Copies the rules that remain, and returns the end of the copy. */
struct rule *snapshot_collect(const struct snapshot *snapshot, struct rule *to);

/* Returns the steps that removed rules cost, as hash_tree_search() counts them. */
size_t snapshot_search(const struct snapshot *snapshot, enum vectors vectors,
		       const struct key_batch *batch, uint64_t frames, struct matches *matches);
