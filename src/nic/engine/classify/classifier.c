/* Sorts rules into parts by the key blocks that they use, so that wide ones do not slow the rest.
 */
#include "nic/engine/classify/classifier.h"

#include <errno.h>
#include <stdlib.h>

#include "nic/engine/classify/part.h"

/* Each part costs a search. When they run out, rules share a wider one, the last being widest. */
#define MAX_PARTS 8
#define ALL_WORDS ((UINT64_C(1) << KEY_WORDS) - 1)

struct entry {
	uint64_t words;
	struct shape shape;
	struct part part;
	uint64_t oldest;  /* no rule that it has had is older */
	uint16_t present; /* the outer fields that all of those demand */
};

struct classifier {
	enum vectors vectors;
	unsigned int count;
	struct entry entries[MAX_PARTS];
};

struct classifier *classifier_create(void)
{
	struct classifier *classifier = calloc(1, sizeof(*classifier));

	if (classifier)
		classifier->vectors = best_vectors();
	return classifier;
}

void classifier_use_vectors(struct classifier *classifier, enum vectors vectors)
{
	classifier->vectors = vectors;
}

static void drop_entry(struct classifier *classifier, struct entry *entry)
{
	part_release(&entry->part);
	*entry = classifier->entries[--classifier->count];
}

void classifier_destroy(struct classifier *classifier)
{
	while (classifier && classifier->count)
		drop_entry(classifier, classifier->entries);
	free(classifier);
}

static struct entry *add_entry(struct classifier *classifier, uint64_t words)
{
	struct entry *entry = &classifier->entries[classifier->count++];

	*entry = (struct entry){ .words = words, .oldest = NO_AGE, .present = UINT16_MAX };
	for (unsigned int block = 0; block < KEY_BLOCKS; block++) {
		if (words & key_block_words(block))
			entry->shape.blocks[entry->shape.width++] = block;
	}
	part_init(&entry->part, &entry->shape);
	return entry;
}

static struct entry *entry_for(struct classifier *classifier, uint64_t words)
{
	struct entry *narrowest = NULL;

	for (unsigned int i = 0; i < classifier->count; i++) {
		struct entry *entry = &classifier->entries[i];

		if (entry->words == words)
			return entry;
		if (!(words & ~entry->words) &&
		    (!narrowest || entry->shape.width < narrowest->shape.width))
			narrowest = entry;
	}
	if (classifier->count < MAX_PARTS - 1)
		return add_entry(classifier, words);
	return narrowest ? narrowest : add_entry(classifier, ALL_WORDS);
}

static void set_patterns(struct rule *rule, const struct shape *shape, const struct flow_key *value,
			 const struct flow_key *mask)
{
	for (unsigned int column = 0; column < shape->width; column++) {
		unsigned int block = shape->blocks[column];

		rule->patterns[column] = pattern_of(value->blocks[block], mask->blocks[block]);
	}
}

int classifier_insert(struct classifier *classifier, const struct flow_key *value,
		      const struct flow_key *mask, uint64_t age, uint32_t id)
{
	if (!key_within_mask(value, mask) || age == NO_AGE)
		return EINVAL;

	struct entry *entry = entry_for(classifier, key_used_words(mask));
	union any_rule added;

	added.rule = (struct rule){ .age = age, .id = id };
	set_patterns(&added.rule, &entry->shape, value, mask);
	entry->oldest = MIN(entry->oldest, age);
	entry->present &= value->outer.present;

	int error = part_insert(&entry->part, &added.rule);

	if (!entry->part.count)
		drop_entry(classifier, entry);
	return error;
}

int classifier_remove(struct classifier *classifier, const struct flow_key *value,
		      const struct flow_key *mask)
{
	uint64_t words = key_used_words(mask);
	union any_rule wanted;

	if (!key_within_mask(value, mask))
		return ENOENT;
	for (unsigned int i = 0; i < classifier->count; i++) {
		struct entry *entry = &classifier->entries[i];

		if (words & ~entry->words)
			continue;
		set_patterns(&wanted.rule, &entry->shape, value, mask);
		if (part_remove(&entry->part, &wanted.rule)) {
			if (!entry->part.count)
				drop_entry(classifier, entry);
			return 0;
		}
	}
	return ENOENT;
}

uint64_t classifier_words(const struct classifier *classifier)
{
	uint64_t words = 0;

	for (unsigned int i = 0; i < classifier->count; i++)
		words |= classifier->entries[i].words;
	return words;
}

/* Spares a part the frames of the other IP version, say, and those that have an older match. */
static uint64_t frames_for(const struct entry *entry, const struct key_batch *batch,
			   uint64_t frames, const struct matches *matches)
{
	uint64_t wanted = 0;

	for (size_t frame = KEY_BATCH - __builtin_clzll(frames | 1); frame--;) {
		uint16_t present;

		memcpy(&present,
		       (const char *)&batch->blocks[0][frame] +
			       offsetof(struct flow_key, outer.present),
		       sizeof(present));
		wanted = 2 * wanted +
			 (!(entry->present & ~present) & (entry->oldest < matches->ages[frame]));
	}
	return frames & wanted;
}

uint64_t classifier_lookup(struct classifier *classifier, const struct key_batch *batch,
			   uint64_t frames, uint32_t ids[KEY_BATCH])
{
	struct matches matches;

	matches_init(&matches, ids);
	for (unsigned int i = 0; i < classifier->count; i++) {
		struct entry *entry = &classifier->entries[i];
		uint64_t wanted = frames;

		if (classifier->count > 1 && part_has_trees(&entry->part))
			wanted = frames_for(entry, batch, frames, &matches);
		part_search(&entry->part, classifier->vectors, batch, wanted, &matches);
	}
	return matches.frames;
}
