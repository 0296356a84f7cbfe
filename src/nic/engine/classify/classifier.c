/*
 * Sorts rules into parts by the key blocks that they use, so that a few wide rules do not slow
 * many narrow ones. Each part has a tree. New rules wait beside it until they are needed, since a
 * tree built from many at once is both better and cheaper than one that grew rule by rule.
 */
#include "nic/engine/classify/classifier.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "nic/engine/classify/search.h"

/* Each part costs a search. When they run out, rules share a wider one, the last being widest. */
#define MAX_PARTS 8
#define ALL_WORDS ((UINT64_C(1) << KEY_WORDS) - 1)

/* A tree is rebuilt when it grows by, or shrinks to, this fraction of its size. */
#define REBUILD_FRACTION 4

struct part {
	uint64_t words;
	struct tree tree;
	struct rule *waiting;
	size_t waiting_count;
	size_t waiting_capacity;
	size_t peak; /* the most rules that the tree has held since it was built */
	bool changed;
};

struct classifier {
	struct part parts[MAX_PARTS];
	unsigned int part_count;
};

union any_rule {
	struct rule rule;
	char room[sizeof(struct rule) + sizeof(struct pattern[KEY_BLOCKS])];
};

struct classifier *classifier_create(void)
{
	return calloc(1, sizeof(struct classifier));
}

static void drop_part(struct classifier *classifier, struct part *part)
{
	tree_clear(&part->tree);
	free(part->waiting);
	*part = classifier->parts[--classifier->part_count];
}

void classifier_destroy(struct classifier *classifier)
{
	while (classifier && classifier->part_count)
		drop_part(classifier, classifier->parts);
	free(classifier);
}

static struct part *add_part(struct classifier *classifier, uint64_t words)
{
	struct part *part = &classifier->parts[classifier->part_count++];
	struct shape *shape = &part->tree.shape;

	*part = (struct part){ .words = words };
	for (unsigned int block = 0; block < KEY_BLOCKS; block++) {
		if (words & key_block_words(block))
			shape->blocks[shape->width++] = block;
	}
	return part;
}

static struct part *part_for(struct classifier *classifier, uint64_t words)
{
	struct part *narrowest = NULL;

	for (unsigned int i = 0; i < classifier->part_count; i++) {
		struct part *part = &classifier->parts[i];

		if (part->words == words)
			return part;
		if (!(words & ~part->words) &&
		    (!narrowest || part->tree.shape.width < narrowest->tree.shape.width))
			narrowest = part;
	}
	if (classifier->part_count < MAX_PARTS - 1)
		return add_part(classifier, words);
	return narrowest ? narrowest : add_part(classifier, ALL_WORDS);
}

static void set_patterns(struct rule *rule, const struct shape *shape, const struct flow_key *value,
			 const struct flow_key *mask)
{
	for (unsigned int column = 0; column < shape->width; column++) {
		unsigned int block = shape->blocks[column];

		rule->patterns[column].ones = value->blocks[block];
		rule->patterns[column].zeros =
			block_without(mask->blocks[block], value->blocks[block]);
	}
}

static struct rule *waiting_rule(const struct part *part, size_t index)
{
	return rule_at(part->waiting, index, part->tree.shape.width);
}

static int make_room_to_wait(struct part *part)
{
	if (part->waiting_count < part->waiting_capacity)
		return 0;

	size_t capacity = MAX(2 * part->waiting_capacity, 4);
	struct rule *waiting = realloc(part->waiting, capacity * rule_size(part->tree.shape.width));

	if (!waiting)
		return ENOMEM;
	part->waiting = waiting;
	part->waiting_capacity = capacity;
	return 0;
}

static void drop_if_empty(struct classifier *classifier, struct part *part)
{
	if (!part->tree.count && !part->waiting_count)
		drop_part(classifier, part);
}

int classifier_insert(struct classifier *classifier, const struct flow_key *value,
		      const struct flow_key *mask, uint64_t age, uint32_t id)
{
	if (!key_within_mask(value, mask) || age == UINT64_MAX)
		return EINVAL;

	struct part *part = part_for(classifier, key_used_words(mask));
	int error = make_room_to_wait(part);

	if (error) {
		drop_if_empty(classifier, part);
		return error;
	}

	struct rule *rule = waiting_rule(part, part->waiting_count++);

	*rule = (struct rule){ .age = age, .id = id };
	set_patterns(rule, &part->tree.shape, value, mask);
	part->changed = true;
	return 0;
}

static void rebuild(struct part *part)
{
	if (tree_rebuild(&part->tree, part->waiting, part->waiting_count))
		return;
	part->waiting_count = 0;
	part->peak = part->tree.count;
}

/* Moves waiting rules into the tree. Without memory some go on waiting, which is only slower. */
static void admit_waiting(struct part *part)
{
	struct tree *tree = &part->tree;

	if (part->waiting_count > tree->count / REBUILD_FRACTION)
		rebuild(part);
	while (part->waiting_count &&
	       !tree_insert(tree, waiting_rule(part, part->waiting_count - 1))) {
		part->waiting_count--;
		tree_compact(tree);
	}
	part->peak = MAX(part->peak, tree->count);
	if (!part->waiting_count) {
		free(part->waiting);
		part->waiting = NULL;
		part->waiting_capacity = 0;
	}
}

static bool remove_waiting(struct part *part, const struct rule *rule, size_t newest)
{
	unsigned int width = part->tree.shape.width;

	for (size_t i = part->waiting_count; i-- && newest--;) {
		if (rules_are_alike(waiting_rule(part, i), rule, width)) {
			memmove(waiting_rule(part, i), waiting_rule(part, --part->waiting_count),
				rule_size(width));
			return true;
		}
	}
	return false;
}

static bool remove_from_part(struct part *part, const struct rule *rule)
{
	/* Undoing the last insertion needs no tree. */
	if (remove_waiting(part, rule, 1))
		return true;
	admit_waiting(part);
	return tree_remove(&part->tree, rule) || remove_waiting(part, rule, SIZE_MAX);
}

int classifier_remove(struct classifier *classifier, const struct flow_key *value,
		      const struct flow_key *mask)
{
	uint64_t words = key_used_words(mask);
	union any_rule wanted;

	if (!key_within_mask(value, mask))
		return ENOENT;
	for (unsigned int i = 0; i < classifier->part_count; i++) {
		struct part *part = &classifier->parts[i];

		if (words & ~part->words)
			continue;
		set_patterns(&wanted.rule, &part->tree.shape, value, mask);
		if (remove_from_part(part, &wanted.rule)) {
			part->changed = true;
			drop_if_empty(classifier, part);
			return 0;
		}
	}
	return ENOENT;
}

uint64_t classifier_words(const struct classifier *classifier)
{
	uint64_t words = 0;

	for (unsigned int i = 0; i < classifier->part_count; i++)
		words |= classifier->parts[i].words;
	return words;
}

static void settle(struct part *part)
{
	admit_waiting(part);
	if (part->tree.count < part->peak / REBUILD_FRACTION)
		rebuild(part);
	part->changed = part->waiting_count;
}

static void search_waiting(const struct part *part, const struct key_batch *batch, uint64_t frames,
			   struct matches *matches)
{
	for (size_t i = 0; i < part->waiting_count; i++) {
		for (uint64_t left = frames; left; left &= left - 1)
			try_rule(waiting_rule(part, i), &part->tree.shape, batch,
				 __builtin_ctzll(left), matches);
	}
}

uint64_t classifier_lookup(struct classifier *classifier, const struct key_batch *batch,
			   uint64_t frames, uint32_t ids[KEY_BATCH])
{
	struct matches matches;
	uint64_t matched = 0;

	matches.ids = ids;
	memset(matches.ages, 0xff, sizeof(matches.ages));
	for (unsigned int i = 0; i < classifier->part_count; i++) {
		struct part *part = &classifier->parts[i];

		if (unlikely(part->changed)) {
			settle(part);
			search_waiting(part, batch, frames, &matches);
		}
		tree_search(&part->tree, batch, frames, &matches);
	}
	for (unsigned int i = 0; i < KEY_BATCH; i++)
		matched |= (uint64_t)(matches.ages[i] != UINT64_MAX) << i;
	return matched;
}
