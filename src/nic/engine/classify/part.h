/*
 * The rules of one shape. Each waits from its insertion until it is needed, since building from
 * many rules at once is both better and cheaper than growing rule by rule. Then it is placed.
 */
#pragma once

#include "nic/engine/classify/rebuild.h"
#include "nic/engine/classify/rule_array.h"

struct part {
	struct placement placed;
	struct rule_array waiting;
	size_t count;		 /* in both */
	struct rebuild *rebuild; /* or NULL */

	/* Since the rules were last shared out: */
	size_t peak;
	size_t detours; /* steps of searches that changes may have caused */
	bool changed;

	/* Grows while the rules defeat forests, so that failing takes little of the time. */
	size_t patience;
};

void part_init(struct part *part, const struct shape *shape);
void part_release(struct part *part);

int part_insert(struct part *part, const struct rule *rule);
bool part_remove(struct part *part, const struct rule *rule);
void part_search(struct part *part, enum vectors vectors, const struct key_batch *batch,
		 uint64_t frames, struct matches *matches);

/* Whether a search takes more than one hash or a few comparisons. */
static inline bool part_has_trees(const struct part *part)
{
	return part->placed.snapshot || link_is_node(part->placed.tree.root);
}
