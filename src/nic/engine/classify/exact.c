/* Open addressing with linear probing, kept sparse so that most rules lie at their first place. */
#include "nic/engine/classify/exact.h"

#include <errno.h>
#include <stdlib.h>

/* Small tables are sparser still, which costs address space but no cache. */
#define SPARSE_FACTOR 16
#define SPARSE_CAPACITY 32768

struct entry {
	uint64_t age; /* NO_AGE if the place is free */
	uint32_t id;
	_Alignas(sizeof(struct key_block)) struct key_block value[];
};

static inline size_t entry_size(unsigned int width)
{
	return sizeof(struct entry) + width * sizeof(struct key_block);
}

static inline struct entry *entry_at(const struct exact_table *table, size_t place,
				     unsigned int width)
{
	return (struct entry *)(table->entries + place * entry_size(width));
}

static inline size_t next_place(const struct exact_table *table, size_t place)
{
	return place + 1 < table->capacity ? place + 1 : 0;
}

static ALWAYS_INLINE size_t first_place(const struct exact_table *table,
					const struct key_block *value, unsigned int width)
{
	uint64_t hash = 0;

	for (unsigned int column = 0; column < width; column++)
		hash = mix_bits(hash + block_hash(value[column]));
	return (hash >> 32) * table->capacity >> 32;
}

static ALWAYS_INLINE bool holds(const struct entry *entry, const struct key_block *value,
				unsigned int width)
{
	struct key_block differences = { 0 };

	for (unsigned int column = 0; column < width; column++)
		differences = block_or(differences, block_xor(entry->value[column], value[column]));
	return block_is_zero(differences);
}

/* The place, from this one on, that holds the value; or else the free one where it would go. */
static ALWAYS_INLINE size_t probe(const struct exact_table *table, size_t place,
				  const struct key_block *value, unsigned int width)
{
	while (entry_at(table, place, width)->age != NO_AGE &&
	       !holds(entry_at(table, place, width), value, width))
		place = next_place(table, place);
	return place;
}

static size_t find(const struct exact_table *table, const struct key_block *value)
{
	unsigned int width = table->shape.width;

	return probe(table, first_place(table, value, width), value, width);
}

/* Moves the entries to new memory with room for `count`. */
static int resize(struct exact_table *table, size_t count)
{
	unsigned int width = table->shape.width;
	struct exact_table old = *table;
	size_t capacity = MAX(count * 5 / 2, MIN(count * SPARSE_FACTOR, SPARSE_CAPACITY));
	size_t size = align_up(capacity * entry_size(width), CACHE_LINE);
	char *entries = capacity <= UINT32_MAX ? aligned_alloc(CACHE_LINE, size) : NULL;

	if (!entries)
		return ENOMEM;
	table->entries = memset(entries, 0xff, size);
	table->capacity = capacity;
	for (size_t place = 0; place < old.capacity; place++) {
		const struct entry *entry = entry_at(&old, place, width);

		if (entry->age != NO_AGE)
			memcpy(entry_at(table, find(table, entry->value), width), entry,
			       entry_size(width));
	}
	free(old.entries);
	return 0;
}

int exact_init(struct exact_table *table, const struct shape *shape, const struct rule *model,
	       size_t count)
{
	*table = (struct exact_table){ .shape = *shape };
	for (unsigned int column = 0; column < shape->width; column++)
		table->mask[column] = pattern_mask(&model->patterns[column]);
	return resize(table, count);
}

void exact_release(struct exact_table *table)
{
	free(table->entries);
	*table = (struct exact_table){ 0 };
}

/* Returns false if the rule has another mask. */
static bool value_of(const struct exact_table *table, const struct rule *rule,
		     struct key_block *value)
{
	for (unsigned int column = 0; column < table->shape.width; column++) {
		if (!block_is_zero(
			    block_xor(pattern_mask(&rule->patterns[column]), table->mask[column])))
			return false;
		value[column] = rule->patterns[column].ones;
	}
	return table->entries;
}

bool exact_insert(struct exact_table *table, const struct rule *rule)
{
	struct key_block value[KEY_BLOCKS];

	if (!value_of(table, rule, value))
		return false;
	if (table->count >= table->capacity * 3 / 5 && resize(table, table->count))
		return false;

	struct entry *entry = entry_at(table, find(table, value), table->shape.width);

	*entry = (struct entry){ rule->age, rule->id };
	memcpy(entry->value, value, table->shape.width * sizeof(*value));
	table->count++;
	return true;
}

static size_t distance(const struct exact_table *table, size_t from, size_t to)
{
	return to >= from ? to - from : to + table->capacity - from;
}

bool exact_remove(struct exact_table *table, const struct rule *rule)
{
	unsigned int width = table->shape.width;
	struct key_block value[KEY_BLOCKS];

	if (!value_of(table, rule, value))
		return false;

	size_t hole = find(table, value);

	if (entry_at(table, hole, width)->age == NO_AGE)
		return false;
	/* Entries that probed past the hole move back into it. */
	for (size_t place = next_place(table, hole); entry_at(table, place, width)->age != NO_AGE;
	     place = next_place(table, place)) {
		const struct entry *entry = entry_at(table, place, width);

		if (distance(table, first_place(table, entry->value, width), place) >=
		    distance(table, hole, place)) {
			memcpy(entry_at(table, hole, width), entry, entry_size(width));
			hole = place;
		}
	}
	entry_at(table, hole, width)->age = NO_AGE;
	table->count--;
	return true;
}

struct rule *exact_collect(const struct exact_table *table, struct rule *to)
{
	unsigned int width = table->shape.width;

	for (size_t place = 0; place < table->capacity; place++) {
		const struct entry *entry = entry_at(table, place, width);

		if (entry->age == NO_AGE)
			continue;
		*to = (struct rule){ .age = entry->age, .id = entry->id };
		for (unsigned int column = 0; column < width; column++)
			to->patterns[column] =
				pattern_of(entry->value[column], table->mask[column]);
		to = rule_at(to, 1, width);
	}
	return to;
}

static ALWAYS_INLINE void mask_key(const struct key_block *mask, const struct shape *shape,
				   const struct key_batch *batch, size_t frame,
				   struct key_block *value)
{
	for (unsigned int column = 0; column < shape->width; column++)
		value[column] =
			block_and(batch->blocks[shape->blocks[column]][frame], mask[column]);
}

/*
 * Two passes over the batch let the cache misses overlap, and neither branches on what it finds.
 * Frames outside the set are looked up too, which costs less than skipping them.
 */
static ALWAYS_INLINE uint64_t search(const struct exact_table *restrict table,
				     const struct shape *shape, const struct key_batch *batch,
				     uint64_t frames, uint64_t *restrict ages,
				     uint32_t *restrict ids)
{
	size_t count = KEY_BATCH - __builtin_clzll(frames), width = shape->width;
	struct key_block value[KEY_BLOCKS];
	uint32_t places[KEY_BATCH];
	uint64_t taken = 0, same = 0;

	for (size_t frame = 0; frame < count; frame++) {
		mask_key(table->mask, shape, batch, frame, value);
		places[frame] = first_place(table, value, width);
		__builtin_prefetch(entry_at(table, places[frame], width));
		/* The next line too, for the probes that go on. */
		__builtin_prefetch((char *)entry_at(table, places[frame], width) + CACHE_LINE);
	}
	for (size_t frame = count; frame--;) {
		const struct entry *entry = entry_at(table, places[frame], width);

		mask_key(table->mask, shape, batch, frame, value);
		same = 2 * same + holds(entry, value, width);
		taken = 2 * taken + (entry->age != NO_AGE);
		ages[frame] = entry->age;
		ids[frame] = entry->id;
	}
	for (uint64_t left = frames & taken & ~same; left; left &= left - 1) {
		size_t frame = first_frame(left);

		mask_key(table->mask, shape, batch, frame, value);

		size_t place = probe(table, next_place(table, places[frame]), value, width);

		ages[frame] = entry_at(table, place, width)->age;
		ids[frame] = entry_at(table, place, width)->id;
		taken ^= (uint64_t)(ages[frame] == NO_AGE) << frame;
	}
	return frames & taken;
}

void exact_search(const struct exact_table *table, const struct key_batch *batch, uint64_t frames,
		  struct matches *matches)
{
	/* The first to find anything has nothing to compare with, and writes in place. */
	uint64_t spare_ages[KEY_BATCH], *ages = matches->frames ? spare_ages : matches->ages, found;
	uint32_t spare_ids[KEY_BATCH], *ids = matches->frames ? spare_ids : matches->ids;

	if (!frames)
		return;
	if (is_flow_shape(&table->shape))
		found = search(table, &flow_shape, batch, frames, ages, ids);
	else
		found = search(table, &table->shape, batch, frames, ages, ids);
	if (matches->frames) {
		for (uint64_t left = found; left; left &= left - 1) {
			size_t frame = first_frame(left);

			offer_match(matches, frame,
				    &(struct rule){ .age = ages[frame], .id = ids[frame] });
		}
	} else {
		/* Those between the frames too, which another part may be asked about. */
		uint64_t written = UINT64_MAX >> __builtin_clzll(frames);

		for (uint64_t left = written & ~found; left; left &= left - 1)
			ages[first_frame(left)] = NO_AGE;
	}
	matches->frames |= found;
}
