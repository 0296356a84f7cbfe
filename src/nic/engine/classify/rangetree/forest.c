/* Shares rules out among trees, keeping apart those that would multiply each other. */
#include "nic/engine/classify/rangetree/forest.h"

#include <errno.h>
#include <stdlib.h>

#include "nic/engine/classify/rangetree/space.h"

/* Rules with more crossings than this are divided. Each further tree costs a search. */
#define CROSSINGS_PER_RULE 5
#define CROSSINGS_BASE 20000
#define MAX_OVERRUNS 2
#define CACHED_RULES_SIZE (512 << 10)

struct planter {
	struct forest *forest;
	struct space space;
	uint32_t *spare;
	unsigned int overruns; /* trees that were begun and turned out too large */
};

/* Moves the rules that fix the divider to the front, keeping order, and counts them. */
static size_t divide(struct planter *p, struct rule_list list, const struct divider *divider)
{
	size_t front = 0, back = 0;

	for (size_t i = 0; i < list.count; i++) {
		const struct rule *rule = space_rule(&p->space, list.items[i]);

		if (pattern_fixes(&rule->patterns[divider->column], divider->bit))
			list.items[front++] = list.items[i];
		else
			p->spare[back++] = list.items[i];
	}
	memcpy(list.items + front, p->spare, back * sizeof(*p->spare));
	return front;
}

static int plant(struct planter *p, struct rule_list list)
{
	struct forest *forest = p->forest;
	struct divider divider;
	double crossings = count_crossings(&p->space, list, &divider);

	if (forest->tree_count == MAX_TREES)
		return E2BIG;
	if (crossings <= CROSSINGS_BASE + CROSSINGS_PER_RULE * (double)list.count) {
		int error = range_tree_build(&forest->trees[forest->tree_count], &p->space, list);

		forest->tree_count += !error;
		if (error != E2BIG || !crossings || ++p->overruns > MAX_OVERRUNS)
			return error;
	}

	/* It parts at least one crossing pair, so neither side is empty. */
	size_t front = divide(p, list, &divider);
	int error = plant(p, (struct rule_list){ list.items, front });

	return error ? error
		     : plant(p, (struct rule_list){ list.items + front, list.count - front });
}

static int by_first_rank(const void *first, const void *second)
{
	const struct range_tree *a = first, *b = second;

	return (a->first_rank > b->first_rank) - (a->first_rank < b->first_rank);
}

static int plant_all(struct planter *p)
{
	struct rule_list list = { malloc(2 * p->space.count * sizeof(uint32_t)), p->space.count };

	if (!list.items)
		return ENOMEM;
	for (size_t i = 0; i < list.count; i++)
		list.items[i] = i;
	p->spare = list.items + list.count;

	int error = plant(p, list);

	free(list.items);
	return error;
}

int forest_build(struct forest *forest, const struct shape *shape, const struct rule *rules,
		 size_t count)
{
	struct planter p = { forest, .space = { .rules = rules, .count = count, .shape = *shape } };
	size_t size = count * rule_size(shape->width);

	*forest = (struct forest){ rules, *shape, .outgrows_cache = size > CACHED_RULES_SIZE };
	if (size > INT32_MAX)
		return E2BIG;

	int error = space_measure(&p.space);

	if (error)
		return error;
	error = plant_all(&p);
	free(p.space.boxes);
	if (error)
		forest_free(forest);
	qsort(forest->trees, forest->tree_count, sizeof(struct range_tree), by_first_rank);
	return error;
}

void forest_free(struct forest *forest)
{
	while (forest->tree_count)
		free(forest->trees[--forest->tree_count].base);
}
