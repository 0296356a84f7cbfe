/* Builds a range tree from the top down. */
#include "nic/engine/classify/rangetree/memo.h"

#define MAX_DEPTH 24
#define MAX_LEAF ((size_t)(BRANCH_MORE_MASK / BRANCH_MORE_UNIT + 1) * GROUP_SIZE)
/* The root table has a few entries for each rule. */
#define ROOT_EXTRA_BITS 1
#define MAX_ROOT_BITS 16

/* Work is counted in rules placed under a branch. */
#define WORK_PER_RULE 100
#define WORK_BASE 200000

struct builder {
	const struct space *space;
	struct buffer tree;
	size_t used;
	size_t work_left;
	uint32_t *scratch;
	struct memo memo;
	struct buffer levels[MAX_DEPTH]; /* for the node under construction at each depth */
};

/* A list and a cell that are being cut into ranges. */
struct cutting {
	struct rule_list list;
	const struct split *split;
	int32_t *lows;
	int32_t *highs;
	struct cell cell;
};

/* The 2^bits entries of the root table that answer for a cell. */
struct root_span {
	unsigned int axis;
	unsigned int bits;
	uint32_t at;
};

static int build(struct builder *b, struct rule_list list, const struct cell *cell,
		 unsigned int depth, uint32_t *branch);

/* Returns NULL when out of memory, or beyond what a branch can reach. */
static void *allocate(struct builder *b, size_t size, size_t alignment, uint32_t *offset)
{
	size_t start = align_up(b->used, alignment);

	if (start + size > INT32_MAX || buffer_reserve(&b->tree, start + size))
		return NULL;
	b->used = start + size;
	*offset = start;
	return (char *)b->tree.data + start;
}

static int build_leaf(struct builder *b, struct rule_list list, uint32_t *branch)
{
	size_t groups = howmany(list.count, GROUP_SIZE);

	if (list.count > MAX_LEAF)
		return E2BIG;

	uint32_t *ranks = allocate(b, groups * sizeof(struct group), sizeof(struct group), branch);

	if (!ranks)
		return ENOMEM;
	for (size_t i = 0; i < groups * GROUP_SIZE; i++)
		ranks[i] = list.items[MIN(i, list.count - 1)] * rule_size(b->space->shape.width);
	*branch += (groups - 1) * BRANCH_MORE_UNIT;
	return 0;
}

static struct field_place place_of(const struct space *space, const struct axis *axis)
{
	return (struct field_place){
		.word_at = space->shape.blocks[axis->column] * sizeof(struct key_block[KEY_BATCH]) +
			   axis->word * sizeof(uint32_t),
		.shift = axis->shift,
	};
}

/* Sets out a list's boxes on one axis, so that its ranges can be taken one after another. */
static int start_cutting(struct builder *b, struct rule_list list, const struct cell *cell,
			 const struct split *split, unsigned int depth, struct cutting *cutting)
{
	if (buffer_reserve(&b->levels[depth], 3 * list.count * sizeof(uint32_t)))
		return ENOMEM;

	int32_t *lows = b->levels[depth].data, *highs = lows + list.count;

	for (size_t i = 0; i < list.count; i++) {
		lows[i] = box_low(space_box(b->space, list.items[i]), split->axis);
		highs[i] = box_high(space_box(b->space, list.items[i]), split->axis);
	}
	*cutting = (struct cutting){ list, split, lows, highs, *cell };
	return 0;
}

/* Narrows the cell to a range, and lists the rules that reach into it. Ranges come in order. */
static struct rule_list take_range(struct cutting *c, unsigned int range)
{
	unsigned int axis = c->split->axis;
	struct extent *extent = &c->cell.extents[axis / QUAD];
	int32_t low = range ? c->split->last[range - 1] + 1 : box_low(c->cell.extents, axis);
	int32_t high = c->split->last[range];
	struct rule_list inside = { (uint32_t *)c->highs + c->list.count, 0 };

	for (size_t i = 0; i < c->list.count; i++) {
		inside.items[inside.count] = c->list.items[i];
		inside.count += (c->lows[i] <= high) & (c->highs[i] >= low);
	}
	extent->low[axis % QUAD] = low;
	extent->high[axis % QUAD] = high;
	return inside;
}

static int build_node(struct builder *b, const struct question *question, const struct split *split,
		      unsigned int depth, uint32_t *branch)
{
	struct range_node node = { .field = place_of(b->space, &b->space->axes[split->axis]) };
	struct cutting cutting;

	if (!allocate(b, sizeof(node), CACHE_LINE, branch) ||
	    start_cutting(b, question->list, &question->cell, split, depth, &cutting))
		return ENOMEM;
	for (unsigned int i = 0; i < FANOUT - 1; i++)
		node.last[i] = i + 1 < split->count ? split->last[i] : INT32_MAX;
	for (unsigned int range = 0; range < split->count; range++) {
		int error = build(b, take_range(&cutting, range), &cutting.cell, depth + 1,
				  &node.branches[range]);

		if (error)
			return error;
	}
	memcpy((char *)b->tree.data + *branch, &node, sizeof(node));
	*branch += BRANCH_NODE;
	return 0;
}

static int build(struct builder *b, struct rule_list list, const struct cell *cell,
		 unsigned int depth, uint32_t *branch)
{
	struct question question;
	struct split split;

	*branch = 0;
	if (list.count > b->work_left)
		return E2BIG;
	b->work_left -= list.count;
	if (list.count > GROUP_SIZE)
		list.count = drop_hidden(b->space, list, cell, b->scratch);
	if (list.count <= GROUP_SIZE || depth == MAX_DEPTH)
		return list.count ? build_leaf(b, list, branch) : 0;

	memo_ask(&question, b->space, list, cell);
	if (memo_find(&b->memo, &question, branch))
		return 0;

	int error = choose_split(b->space, list, &question.cell, &split)
			    ? build_node(b, &question, &split, depth, branch)
			    : build_leaf(b, list, branch);

	return error ? error : memo_add(&b->memo, &question, *branch);
}

static int fill_with_branch(struct builder *b, struct rule_list list, const struct cell *cell,
			    struct root_span span, unsigned int depth)
{
	uint32_t branch;
	int error = build(b, list, cell, depth, &branch);
	uint32_t *entries = (uint32_t *)((char *)b->tree.data + span.at);

	for (size_t i = 0; i < (size_t)1 << span.bits; i++)
		entries[i] = branch;
	return error;
}

/* Cuts a span evenly, for as long as its axis is the one that a node would cut. */
static int fill_root(struct builder *b, struct rule_list list, const struct cell *cell,
		     struct root_span span, unsigned int depth)
{
	struct cutting cutting;
	struct split split;

	if (span.bits && list.count > GROUP_SIZE)
		list.count = drop_hidden(b->space, list, cell, b->scratch);
	if (!span.bits || list.count <= GROUP_SIZE || !choose_split(b->space, list, cell, &split) ||
	    split.axis != span.axis)
		return fill_with_branch(b, list, cell, span, depth);

	int64_t low = box_low(cell->extents, span.axis), high = box_high(cell->extents, span.axis);
	unsigned int bits = MIN(span.bits, FANOUT_BITS);

	split.count = 1u << bits;
	for (unsigned int range = 0; range < split.count; range++)
		split.last[range] = (int32_t)(low - 1 + (range + 1) * ((high - low + 1) >> bits));
	span.bits -= bits;

	int error = start_cutting(b, list, cell, &split, depth, &cutting);

	for (unsigned int range = 0; range < split.count && !error; range++) {
		error = fill_root(b, take_range(&cutting, range), &cutting.cell, span, depth + 1);
		span.at += sizeof(uint32_t) << span.bits;
	}
	return error;
}

static int build_root(struct builder *b, struct rule_list list, struct range_tree *tree)
{
	struct cell everything;
	struct split split;
	uint32_t branch;

	/* Branch 0 serves wherever there is no rule: its one candidate will fail its test. */
	if (build_leaf(b, (struct rule_list){ list.items, 1 }, &branch))
		return ENOMEM;
	for (unsigned int q = 0; q < MAX_AXES / QUAD; q++)
		everything.extents[q] =
			(struct extent){ (quad){ 0 } + INT32_MIN, (quad){ 0 } + INT32_MAX };
	/* Building drops rules from its list, so it gets a copy. */
	list.items = memcpy(b->scratch + 4 * list.count, list.items, list.count * sizeof(uint32_t));
	list.count = drop_hidden(b->space, list, &everything, b->scratch);

	struct root_span span = { .bits = 1 };
	const struct axis *axis = &(struct axis){ .column = 0 };
	bool splits = choose_split(b->space, list, &everything, &split);

	if (splits) {
		axis = &b->space->axes[split.axis];
		span.axis = split.axis;
		span.bits = MIN(64 - __builtin_clzll(list.count) + ROOT_EXTRA_BITS, MAX_ROOT_BITS);
		span.bits = MIN(span.bits, axis->bits);
	}
	if (!allocate(b, sizeof(uint32_t) << span.bits, sizeof(uint32_t), &span.at))
		return ENOMEM;
	tree->root_field = place_of(b->space, axis);
	tree->root_bits = span.bits;
	tree->root_at = span.at;
	return splits ? fill_root(b, list, &everything, span, 0)
		      : fill_with_branch(b, list, &everything, span, 0);
}

static int hand_over(const struct builder *b, struct range_tree *tree)
{
	tree->base = aligned_alloc(CACHE_LINE, align_up(b->used, CACHE_LINE));
	if (!tree->base)
		return ENOMEM;
	memcpy(tree->base, b->tree.data, b->used);
	return 0;
}

int range_tree_build(struct range_tree *tree, const struct space *space, struct rule_list list)
{
	struct builder b = {
		.space = space,
		.work_left = WORK_BASE + WORK_PER_RULE * list.count,
		.scratch = malloc(5 * list.count * sizeof(uint32_t)),
	};
	int error = b.scratch ? build_root(&b, list, tree) : ENOMEM;

	free(b.scratch);
	memo_free(&b.memo);
	for (unsigned int depth = 0; depth < MAX_DEPTH; depth++)
		free(b.levels[depth].data);
	if (!error)
		error = hand_over(&b, tree);
	free(b.tree.data);
	tree->first_rank = list.items[0] * rule_size(space->shape.width);
	return error;
}
