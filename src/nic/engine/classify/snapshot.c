/* Compiled rules, and what keeps them exact while some are removed. */
#include "nic/engine/classify/snapshot.h"

#include <errno.h>
#include <stdlib.h>

#define PLACES_PER_RULE 2
#define NO_PLACE UINT32_MAX

static unsigned int width_of(const struct snapshot *snapshot)
{
	return snapshot->shape.width;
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

int snapshot_create(struct snapshot **result, enum snapshot_kind kind, const struct shape *shape,
		    const struct rule *rules, size_t count)
{
	size_t size = count * rule_size(shape->width);
	struct snapshot *snapshot = malloc(sizeof(*snapshot) + size);

	if (!snapshot)
		return ENOMEM;
	*snapshot = (struct snapshot){
		.shape = *shape,
		.rules = memcpy(snapshot + 1, rules, size),
		.count = count,
	};
	sort_by_age(snapshot);

	int error = kind == SNAPSHOT_FOREST
			    ? forest_build(&snapshot->forest, shape, snapshot->rules, count)
			    : bit_table_build(&snapshot->table, shape, snapshot->rules, count);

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
	free(snapshot->table.sets);
	free(snapshot->places);
	free(snapshot);
}

void snapshot_collect(const struct snapshot *snapshot, struct rule *to)
{
	for (size_t i = 0; i < snapshot->count; i++) {
		if (!nth_rule(snapshot, i)->removed)
			to = mempcpy(to, nth_rule(snapshot, i), rule_size(width_of(snapshot)));
	}
}

static size_t first_slot(const struct snapshot *snapshot, const struct rule *rule)
{
	uint64_t hash = 0;

	for (unsigned int column = 0; column < width_of(snapshot); column++)
		hash = pattern_hash(hash, &rule->patterns[column]);
	return (hash >> 32) * (PLACES_PER_RULE * snapshot->count) >> 32;
}

static size_t next_slot(const struct snapshot *snapshot, size_t slot)
{
	return slot + 1 < PLACES_PER_RULE * snapshot->count ? slot + 1 : 0;
}

static void hash_places(struct snapshot *snapshot)
{
	size_t size = PLACES_PER_RULE * snapshot->count * sizeof(*snapshot->places);

	snapshot->places = malloc(size);
	if (!snapshot->places)
		return;
	memset(snapshot->places, 0xff, size);
	for (size_t place = 0; place < snapshot->count; place++) {
		size_t slot = first_slot(snapshot, nth_rule(snapshot, place));

		while (snapshot->places[slot] != NO_PLACE)
			slot = next_slot(snapshot, slot);
		snapshot->places[slot] = place;
	}
}

static uint32_t find_hashed(const struct snapshot *snapshot, const struct rule *rule)
{
	for (size_t slot = first_slot(snapshot, rule);; slot = next_slot(snapshot, slot)) {
		uint32_t place = snapshot->places[slot];

		if (place == NO_PLACE ||
		    rules_are_alike(nth_rule(snapshot, place), rule, width_of(snapshot)))
			return place;
	}
}

static uint32_t find_slowly(const struct snapshot *snapshot, const struct rule *rule)
{
	for (size_t place = 0; place < snapshot->count; place++) {
		if (rules_are_alike(nth_rule(snapshot, place), rule, width_of(snapshot)))
			return place;
	}
	return NO_PLACE;
}

bool snapshot_remove(struct snapshot *snapshot, const struct rule *rule)
{
	if (!snapshot->places)
		hash_places(snapshot);

	uint32_t place =
		snapshot->places ? find_hashed(snapshot, rule) : find_slowly(snapshot, rule);

	if (place == NO_PLACE || nth_rule(snapshot, place)->removed)
		return false;
	nth_rule(snapshot, place)->removed = true;
	if (snapshot->table.sets)
		bit_table_forget(&snapshot->table, place);
	return true;
}

static size_t search_remaining(struct snapshot *snapshot, const struct key_batch *batch,
			       uint64_t frames, struct matches *matches)
{
	size_t count = __builtin_popcountll(frames);

	if (!snapshot->table.sets &&
	    bit_table_build(&snapshot->table, &snapshot->shape, snapshot->rules, snapshot->count)) {
		try_each_rule(snapshot->rules, snapshot->count, &snapshot->shape, batch, frames,
			      matches);
		return count * snapshot->count;
	}
	bit_table_search(&snapshot->table, batch, frames, matches);
	return count * bit_table_steps(snapshot->count);
}

size_t snapshot_search(struct snapshot *snapshot, enum vectors vectors,
		       const struct key_batch *batch, uint64_t frames, struct matches *matches)
{
	const struct rule *rules = snapshot->rules;
	uint64_t missed = 0, misled = 0;
	uint32_t ranks[KEY_BATCH];

	if (!snapshot->forest.tree_count) {
		bit_table_search(&snapshot->table, batch, frames, matches);
		return 0;
	}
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
