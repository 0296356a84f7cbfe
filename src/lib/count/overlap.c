/*
 * A set of rules is a tree. A branch sorts them by one header bit into 0, 1 and "any", and a
 * search skips the side that contradicts its rule. A leaf is split when it fills up.
 */
#include "lib/count/overlap.h"

#include <stdlib.h>

#include "lib/error.h"

#define LEAF_SIZE 8
#define SAMPLE_SIZE 1024
#define NO_BIT UINT32_MAX

enum side {
	SIDE_ZERO,
	SIDE_ONE,
	SIDE_ANY,
	SIDE_COUNT,
};

struct overlap_set {
	uint32_t bit; /* NO_BIT: a leaf */
	uint32_t count;
	uint32_t capacity;
	struct overlap_set *sides[SIDE_COUNT];
	uint32_t members[];
};

/* A search has to visit every side of a branch whose bit its rule ignores, so bits that most
 * rules compare are worth far more than others. */
static void weigh_bits(struct overlap_space *space, size_t count)
{
	size_t step = count / SAMPLE_SIZE | 1;

	for (size_t i = 0; i < space->word_count; i++) {
		unsigned int word = space->words[i], compared[64] = { 0 }, samples = 0;

		for (size_t rule = 0; rule < count; rule += step, samples++)
			for (uint64_t bits = space->rules[rule].pattern.match.mask.words[word];
			     bits; bits &= bits - 1)
				compared[__builtin_ctzll(bits)]++;
		for (unsigned int bit = 0; bit < 64; bit++) {
			float share = (compared[bit] + 1.0F) / (samples + 1.0F);

			space->weights[64 * word + bit] = share * share * share * share;
		}
	}
}

void overlap_space_init(struct overlap_space *space, const struct rtally_rules *rules)
{
	uint64_t compared[HEADER_WORDS] = { 0 };

	for (size_t rule = 0; rule < rules->count; rule++)
		for (size_t word = 0; word < HEADER_WORDS; word++)
			compared[word] |= rules->items[rule].pattern.match.mask.words[word];
	space->rules = rules->items;
	space->word_count = 0;
	for (size_t word = 0; word < HEADER_WORDS; word++)
		if (compared[word])
			space->words[space->word_count++] = word;
	weigh_bits(space, rules->count);
}

static bool rules_overlap(const struct overlap_space *space, uint32_t first, uint32_t second)
{
	const struct pattern *a = &space->rules[first].pattern, *b = &space->rules[second].pattern;

	for (size_t port = 0; port < RULE_PORTS; port++)
		if (a->ranges[port].first > b->ranges[port].last ||
		    b->ranges[port].first > a->ranges[port].last)
			return false;
	for (size_t i = 0; i < space->word_count; i++) {
		unsigned int word = space->words[i];

		if ((a->match.value.words[word] ^ b->match.value.words[word]) &
		    a->match.mask.words[word] & b->match.mask.words[word])
			return false;
	}
	return true;
}

static enum side side_of(const struct overlap_space *space, uint32_t rule, uint32_t bit)
{
	const struct match *match = &space->rules[rule].pattern.match;

	if (!(match->mask.words[bit / 64] >> bit % 64 & 1))
		return SIDE_ANY;
	return match->value.words[bit / 64] >> bit % 64 & 1;
}

uint32_t overlap_find(const struct overlap_space *space, const struct overlap_set *set,
		      uint32_t rule)
{
	if (!set)
		return NO_RULE;
	if (set->bit == NO_BIT) {
		for (uint32_t i = 0; i < set->count; i++)
			if (rules_overlap(space, rule, set->members[i]))
				return set->members[i];
		return NO_RULE;
	}

	enum side own = side_of(space, rule, set->bit);
	uint32_t found = overlap_find(space, set->sides[SIDE_ANY], rule);

	for (enum side side = SIDE_ZERO; side <= SIDE_ONE && found == NO_RULE; side++)
		if (own == side || own == SIDE_ANY)
			found = overlap_find(space, set->sides[side], rule);
	return found;
}

/* The bit that sets the most pairs of a leaf's members apart, or NO_BIT if none does. */
static uint32_t best_bit(const struct overlap_space *space, const struct overlap_set *leaf)
{
	uint32_t best = NO_BIT;
	float best_score = 0;

	for (size_t i = 0; i < space->word_count; i++) {
		unsigned int word = space->words[i];
		uint64_t ones = 0, zeros = 0;

		for (uint32_t member = 0; member < leaf->count; member++) {
			const struct match *match =
				&space->rules[leaf->members[member]].pattern.match;

			ones |= match->value.words[word];
			zeros |= match->mask.words[word] & ~match->value.words[word];
		}
		for (uint64_t bits = ones & zeros; bits; bits &= bits - 1) {
			uint32_t bit = 64 * word + __builtin_ctzll(bits),
				 counts[SIDE_COUNT] = { 0 };

			for (uint32_t member = 0; member < leaf->count; member++)
				counts[side_of(space, leaf->members[member], bit)]++;

			float score = space->weights[bit] * counts[SIDE_ZERO] * counts[SIDE_ONE];

			if (score > best_score) {
				best_score = score;
				best = bit;
			}
		}
	}
	return best;
}

static int grow_leaf(struct overlap_set **leaf)
{
	uint32_t capacity = *leaf ? 2 * (*leaf)->capacity : LEAF_SIZE;
	struct overlap_set *grown = realloc(*leaf, sizeof(*grown) + capacity * sizeof(uint32_t));

	if (!grown)
		return error_no_memory();
	if (!*leaf)
		*grown = (struct overlap_set){ .bit = NO_BIT };
	grown->capacity = capacity;
	*leaf = grown;
	return 0;
}

/* Turns a full leaf into a branch, unless only port ranges tell its members apart. */
static int make_room(const struct overlap_space *space, struct overlap_set **set)
{
	struct overlap_set *leaf = *set;
	int err = 0;

	if (leaf)
		leaf->bit = best_bit(space, leaf);
	if (!leaf || leaf->bit == NO_BIT)
		return grow_leaf(set);
	for (uint32_t i = 0; i < leaf->count && !err; i++)
		err = overlap_add(space, set, leaf->members[i]);
	return err;
}

int overlap_add(const struct overlap_space *space, struct overlap_set **set, uint32_t rule)
{
	for (;;) {
		struct overlap_set *node = *set;

		if (node && node->bit != NO_BIT) {
			set = &node->sides[side_of(space, rule, node->bit)];
		} else if (node && node->count < node->capacity) {
			node->members[node->count++] = rule;
			return 0;
		} else {
			int err = make_room(space, set);

			if (err)
				return err;
		}
	}
}

void overlap_free(struct overlap_set *set)
{
	if (!set)
		return;
	for (enum side side = SIDE_ZERO; side < SIDE_COUNT; side++)
		overlap_free(set->sides[side]);
	free(set);
}
