/*
 * The rules of one shape. Each is in one of three places:
 *
 * - waiting, from its insertion until it is needed, since building from many rules at once is
 *   both better and cheaper than growing rule by rule;
 * - in the hash tree, which changes cheaply and is fastest for rules that share one mask;
 * - in the snapshot, which is fastest for varied masks but takes no new rules.
 */
#pragma once

#include "nic/engine/classify/snapshot.h"

struct part {
	struct hash_tree tree;
	struct snapshot *snapshot;
	struct rule *waiting;
	size_t waiting_count;
	size_t waiting_capacity;
	size_t count; /* in all three */

	/* Since the rules were last shared out: */
	size_t peak;
	size_t detours;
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
