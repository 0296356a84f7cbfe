/* Builds a range tree from the top down. */
#include "nic/engine/classify/rangetree/memo.h"

#define MAX_DEPTH 24
#define MAX_LEAF ((size_t)(BRANCH_MORE_MASK / BRANCH_MORE_UNIT + 1) * GROUP_SIZE)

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

static struct range_node start_node(const struct space *space, const struct split *split)
{
	const struct axis *axis = &space->axes[split->axis];
	struct range_node node = {
		.word_at = space->shape.blocks[axis->column] * sizeof(struct key_block[KEY_BATCH]) +
			   axis->word * sizeof(uint32_t),
		.shift = axis->shift,
	};

	for (unsigned int i = 0; i < FANOUT - 1; i++)
		node.last[i] = i + 1 < split->count ? split->last[i] : INT32_MAX;
	return node;
}

static int build_branches(struct builder *b, struct rule_list list, struct cell cell,
			  const struct split *split, unsigned int depth, uint32_t *branches)
{
	if (buffer_reserve(&b->levels[depth], 3 * list.count * sizeof(uint32_t)))
		return ENOMEM;

	struct extent *extent = &cell.extents[split->axis / QUAD];
	int32_t *lows = b->levels[depth].data, *highs = lows + list.count;
	int32_t low = box_low(cell.extents, split->axis);

	for (size_t i = 0; i < list.count; i++) {
		lows[i] = box_low(space_box(b->space, list.items[i]), split->axis);
		highs[i] = box_high(space_box(b->space, list.items[i]), split->axis);
	}
	for (unsigned int range = 0; range < split->count; range++) {
		struct rule_list inside = { (uint32_t *)highs + list.count, 0 };
		int32_t high = split->last[range];

		if (range)
			low = split->last[range - 1] + 1;
		for (size_t i = 0; i < list.count; i++) {
			inside.items[inside.count] = list.items[i];
			inside.count += (lows[i] <= high) & (highs[i] >= low);
		}
		extent->low[split->axis % QUAD] = low;
		extent->high[split->axis % QUAD] = high;

		int error = build(b, inside, &cell, depth + 1, &branches[range]);

		if (error)
			return error;
	}
	return 0;
}

static int build_node(struct builder *b, const struct question *question, const struct split *split,
		      unsigned int depth, uint32_t *branch)
{
	struct range_node node = start_node(b->space, split);

	if (!allocate(b, sizeof(node), CACHE_LINE, branch))
		return ENOMEM;

	int error = build_branches(b, question->list, question->cell, split, depth, node.branches);

	memcpy((char *)b->tree.data + *branch, &node, sizeof(node));
	*branch += BRANCH_NODE;
	return error;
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

static int build_root(struct builder *b, struct rule_list list, uint32_t *root)
{
	struct cell everything;
	/* Branch 0 serves wherever there is no rule: its one candidate will fail its test. */
	int error = build_leaf(b, (struct rule_list){ list.items, 1 }, root);

	if (error)
		return error;
	for (unsigned int q = 0; q < MAX_AXES / QUAD; q++)
		everything.extents[q] =
			(struct extent){ (quad){ 0 } + INT32_MIN, (quad){ 0 } + INT32_MAX };
	/* Building drops rules from its list, so it gets a copy. */
	list.items = memcpy(b->scratch + 4 * list.count, list.items, list.count * sizeof(uint32_t));
	return build(b, list, &everything, 0, root);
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
	int error = b.scratch ? build_root(&b, list, &tree->root) : ENOMEM;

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
