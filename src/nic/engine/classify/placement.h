/*
 * Rules of one shape, ready to be searched. Each is in one of three places:
 *
 * - in the exact table, if nearly all the rules have its mask;
 * - in the snapshot, which is fastest for varied masks but takes no new rules;
 * - in the hash tree, which takes any rule cheaply but is slower to search.
 */
#pragma once

#include "nic/engine/classify/exact.h"
#include "nic/engine/classify/hashtree/hash_tree.h"
#include "nic/engine/classify/snapshot.h"

struct placement {
	struct exact_table exact;
	struct snapshot *snapshot;
	struct hash_tree tree;
	bool lacks_forest; /* though one was tried */
};

static inline struct placement empty_placement(const struct shape *shape)
{
	return (struct placement){ .tree.shape = *shape };
}

/* Shares an array of rules out among the structures of an empty placement. */
int placement_fill(struct placement *placement, const struct rule *rules, size_t count);
void placement_clear(struct placement *placement);

/* A failure changes nothing. */
int placement_insert(struct placement *placement, const struct rule *rule);

/* Removes the rule with the same patterns, if there is one. It cannot fail for lack of memory. */
bool placement_remove(struct placement *placement, const struct rule *rule);

void placement_collect(const struct placement *placement, struct rule *to);

/* Returns the steps that a new placement might save, as hash_tree_search() counts them. */
static inline size_t placement_search(struct placement *placement, enum vectors vectors,
				      const struct key_batch *batch, uint64_t frames,
				      struct matches *matches)
{
	size_t detours = 0;

	if (placement->exact.count)
		exact_search(&placement->exact, batch, frames, matches);
	if (placement->snapshot)
		detours += snapshot_search(placement->snapshot, vectors, batch, frames, matches);
	if (placement->tree.count)
		detours += hash_tree_search(&placement->tree, batch, frames, matches);
	return detours;
}
