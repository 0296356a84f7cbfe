/* A forest, and what keeps it exact while its rules are removed. */
#include "nic/engine/classify/snapshot.h"

#include <errno.h>
#include <stdlib.h>

static unsigned int width_of(const struct snapshot *snapshot)
{
	return snapshot->remaining.shape.width;
}

static struct rule *nth_rule(const struct snapshot *snapshot, size_t index)
{
	return rule_at(snapshot->rules, index, width_of(snapshot));
}

static int by_age(const void *first, const void *second)
{
	const struct rule *a = first, *b = second;

	return (a->age > b->age) - (a->age < b->age);
}

static void sort_by_age(struct snapshot *snapshot)
{
	size_t sorted = 1;

	while (sorted < snapshot->count &&
	       nth_rule(snapshot, sorted - 1)->age < nth_rule(snapshot, sorted)->age)
		sorted++;
	if (sorted < snapshot->count)
		qsort(snapshot->rules, snapshot->count, rule_size(width_of(snapshot)), by_age);
}

int snapshot_create(struct snapshot **result, const struct shape *shape, const struct rule *rules,
		    size_t count)
{
	size_t size = count * rule_size(shape->width);
	struct snapshot *snapshot = malloc(sizeof(*snapshot) + size);

	if (!snapshot)
		return ENOMEM;
	*snapshot = (struct snapshot){
		.rules = memcpy(snapshot + 1, rules, size),
		.count = count,
		.remaining.shape = *shape,
	};
	sort_by_age(snapshot);

	int error = forest_build(&snapshot->forest, shape, snapshot->rules, count);

	if (error)
		free(snapshot);
	else
		*result = snapshot;
	return error;
}

void snapshot_destroy(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	forest_free(&snapshot->forest);
	hash_tree_clear(&snapshot->remaining);
	free(snapshot);
}

struct rule *snapshot_collect(const struct snapshot *snapshot, struct rule *to)
{
	for (size_t i = 0; i < snapshot->count; i++) {
		if (!nth_rule(snapshot, i)->removed)
			to = mempcpy(to, nth_rule(snapshot, i), rule_size(width_of(snapshot)));
	}
	return to;
}

static bool index_remaining(struct snapshot *snapshot)
{
	size_t count = snapshot->count - snapshot->removed;

	if (snapshot->remaining.count == count)
		return true;

	struct rule *rules = malloc(count * rule_size(width_of(snapshot)));

	if (!rules)
		return false;
	snapshot_collect(snapshot, rules);

	int error = hash_tree_plant(&snapshot->remaining, rules, count);

	free(rules);
	return !error;
}

static struct rule *take_indexed(struct snapshot *snapshot, const struct rule *rule)
{
	struct rule taken;

	if (!hash_tree_remove(&snapshot->remaining, rule, &taken.age))
		return NULL;
	return bsearch(&taken, snapshot->rules, snapshot->count, rule_size(width_of(snapshot)),
		       by_age);
}

static struct rule *find_slowly(const struct snapshot *snapshot, const struct rule *rule)
{
	for (size_t i = 0; i < snapshot->count; i++) {
		struct rule *found = nth_rule(snapshot, i);

		if (!found->removed && rules_are_alike(found, rule, width_of(snapshot)))
			return found;
	}
	return NULL;
}

bool snapshot_remove(struct snapshot *snapshot, const struct rule *rule)
{
	struct rule *found = index_remaining(snapshot) ? take_indexed(snapshot, rule)
						       : find_slowly(snapshot, rule);

	if (!found)
		return false;
	found->removed = true;
	snapshot->removed++;
	return true;
}

static size_t search_remaining(const struct snapshot *snapshot, const struct key_batch *batch,
			       uint64_t frames, struct matches *matches)
{
	size_t count = __builtin_popcountll(frames);

	if (snapshot->remaining.count)
		return count + hash_tree_search(&snapshot->remaining, batch, frames, matches);
	try_each_rule(snapshot->rules, snapshot->count, &snapshot->remaining.shape, batch, frames,
		      matches);
	return count * snapshot->count;
}

size_t snapshot_search(const struct snapshot *snapshot, enum vectors vectors,
		       const struct key_batch *batch, uint64_t frames, struct matches *matches)
{
	const struct rule *rules = snapshot->rules;
	uint64_t missed = 0, misled = 0;
	uint32_t ranks[KEY_BATCH];

	forest_search(&snapshot->forest, vectors, batch, frames, ranks);
	for (uint64_t left = frames; left; left &= left - 1) {
		size_t frame = first_frame(left);

		if (ranks[frame] == NO_RANK)
			missed |= left & -left;
		else if (unlikely(ranked_rule(rules, ranks[frame])->removed))
			misled |= left & -left;
		else
			offer_match(matches, frame, ranked_rule(rules, ranks[frame]));
	}
	matches->frames |= frames & ~(missed | misled);
	return misled ? search_remaining(snapshot, batch, misled, matches) : 0;
}
