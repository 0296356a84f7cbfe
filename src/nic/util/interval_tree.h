/* An intrusive set of ranges that may overlap. It never allocates. NULL is the empty tree. */
#pragma once

#include "nic/util/range.h"

struct interval {
	struct range range;
	uint64_t subtree_end;
	struct interval *left, *right;
};

void interval_insert(struct interval **tree, struct interval *interval);
void interval_remove(struct interval **tree, struct interval *interval);

bool interval_any_overlaps(const struct interval *tree, struct range range);

/* Calls `visit` on each interval that overlaps the range. It must not change the tree. */
void interval_visit(struct interval *tree, struct range range,
		    void (*visit)(struct interval *interval, void *argument), void *argument);
