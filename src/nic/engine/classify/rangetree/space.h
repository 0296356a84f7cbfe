/* Rules as boxes in a space whose axes are the fields that they differ in. */
#pragma once

#include "nic/engine/classify/rangetree/range_tree.h"

#define MAX_AXES 16

/* Four axes at a time. A comparison gives -1 in the lanes where it holds. */
#define QUAD 4
typedef int32_t quad __attribute__((vector_size(QUAD * sizeof(int32_t))));

/* A box is an array of these. Both ends are inside it. */
struct extent {
	quad low;
	quad high;
};

/* The part of the space that a node or a leaf answers for. */
struct cell {
	struct extent extents[MAX_AXES / QUAD];
};

struct axis {
	unsigned int column; /* which of the shape's blocks */
	unsigned int word;   /* in that block */
	unsigned int shift;
	unsigned int bits;
	/* Presence bits that are set wherever the axis is not zero, by column. */
	struct key_block implied[KEY_BLOCKS];
};

struct space {
	const struct rule *rules; /* oldest first */
	size_t count;
	struct shape shape;

	struct axis axes[MAX_AXES];
	unsigned int axis_count;
	unsigned int quads; /* extents in a box */
	/* A box is the least that holds its rule: the two differ if a mask is no prefix. */
	struct extent *boxes;
};

/* Indexes of some of the rules, oldest first. */
struct rule_list {
	uint32_t *items;
	size_t count;
};

/* Finds the axes and the boxes, given the fields above them. free(space->boxes) undoes it. */
int space_measure(struct space *space);

/* Finds the bits that all keys in a cell have in common: a pattern for each column. */
void space_known_bits(const struct space *space, const struct cell *cell, struct pattern *known);

static inline const struct rule *space_rule(const struct space *space, uint32_t index)
{
	return rule_at(space->rules, index, space->shape.width);
}

static inline const struct extent *space_box(const struct space *space, uint32_t index)
{
	return &space->boxes[(size_t)index * space->quads];
}

static inline int32_t box_low(const struct extent *box, unsigned int axis)
{
	return box[axis / QUAD].low[axis % QUAD];
}

static inline int32_t box_high(const struct extent *box, unsigned int axis)
{
	return box[axis / QUAD].high[axis % QUAD];
}

static inline quad quad_select(quad condition, quad yes, quad no)
{
	return no ^ ((yes ^ no) & condition);
}

static inline struct extent extent_within(struct extent a, struct extent b)
{
	return (struct extent){ quad_select(a.low > b.low, a.low, b.low),
				quad_select(a.high < b.high, a.high, b.high) };
}

/* The axes on which `inner` reaches beyond `outer`. */
static inline quad extent_exceeds(struct extent inner, struct extent outer)
{
	return (inner.low < outer.low) | (inner.high > outer.high);
}

/* hidden.c: drops rules that cannot win in a cell. `scratch` holds four times the list. */
size_t drop_hidden(const struct space *space, struct rule_list list, const struct cell *cell,
		   uint32_t *scratch);

/* split.c */

struct split {
	unsigned int axis;
	unsigned int count;
	int32_t last[FANOUT];
};

/* Returns false if all of the boxes fill the cell. */
bool choose_split(const struct space *space, struct rule_list list, const struct cell *cell,
		  struct split *split);

/* crossing.c */

/* A bit of the shape's blocks. */
struct divider {
	unsigned int column;
	struct key_block bit;
};

/* Estimates how many pairs of rules cross, and finds the bit that parts most of those pairs. */
double count_crossings(const struct space *space, struct rule_list list, struct divider *divider);

/* build.c: E2BIG if the tree would be out of proportion. free(tree->base) undoes it. */
int range_tree_build(struct range_tree *tree, const struct space *space, struct rule_list list);
