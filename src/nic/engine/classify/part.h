/*
 * The rules of one shape. Each is in one of four places:
 *
 * - waiting, from its insertion until it is needed, since building from many rules at once is
 *   both better and cheaper than growing rule by rule;
 * - in the exact table, if nearly all the rules have its mask;
 * - in the snapshot, which is fastest for varied masks but takes no new rules;
 * - in the hash tree, which takes any rule cheaply but is slower to search.
 */
#pragma once

#include "nic/engine/classify/exact.h"
#include "nic/engine/classify/snapshot.h"

struct part {
	struct exact_table exact;
	struct snapshot *snapshot;
	struct hash_tree tree;
	struct rule *waiting;
	size_t waiting_count;
	size_t waiting_capacity;
	size_t count; /* in all four */

	/* Since the rules were last shared out: */
	size_t peak;
	size_t detours; /* steps of searches in hash trees */
	bool changed;

	/* Grows while the rules defeat compilation, so that failing takes little of the time. */
	size_t patience;
};

void part_init(struct part *part, const struct shape *shape);
void part_release(struct part *part);

int part_insert(struct part *part, const struct rule *rule);
bool part_remove(struct part *part, const struct rule *rule);
void part_search(struct part *part, enum vectors vectors, const struct key_batch *batch,
		 uint64_t frames, struct matches *matches);
