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

static void count_bits(uint64_t bits, uint32_t counts[64])
{
	for (; bits; bits &= bits - 1)
		counts[__builtin_ctzll(bits)]++;
}

/*
 * A search has to visit every side of a branch whose bit its rule ignores, so bits that most rules
 * compare are worth far more than others.
 */
static void weigh_word(struct overlap_space *space, size_t rule_count, unsigned int word)
{
	uint32_t compared[64] = { 0 }, samples = 0;

	for (size_t rule = 0; rule < rule_count; rule += rule_count / SAMPLE_SIZE | 1, samples++)
		count_bits(rule_term(space->rules[rule], word).mask, compared);
	for (unsigned int bit = 0; bit < 64; bit++) {
		float share = (compared[bit] + 1.0F) / (samples + 1.0F);

		space->weights[64 * word + bit] = share * share * share * share;
	}
}

void overlap_space_init(struct overlap_space *space, const struct rtally_rules *rules)
{
	space->rules = rules->items;
	space->words = 0;
	for (size_t rule = 0; rule < rules->count; rule++)
		space->words |= rules->items[rule]->words;
	for (uint32_t words = space->words; words; words &= words - 1)
		weigh_word(space, rules->count, __builtin_ctz(words));
}

static bool overlaps(const struct rule *rule, const struct pattern *pattern)
{
	const struct term *term = rule->terms;

	for (uint32_t words = rule->words; words; words &= words - 1, term++) {
		unsigned int word = __builtin_ctz(words);

		if ((term->value ^ pattern->match.value.words[word]) & term->mask &
		    pattern->match.mask.words[word])
			return false;
	}
	for (size_t port = 0; port < RULE_PORTS; port++)
		if (rule->ranges[port].first > pattern->ranges[port].last ||
		    pattern->ranges[port].first > rule->ranges[port].last)
			return false;
	return true;
}

static enum side side_of(struct term term, uint32_t bit)
{
	return term.mask >> bit % 64 & 1 ? term.value >> bit % 64 & 1 : SIDE_ANY;
}

uint32_t overlap_find(const struct overlap_space *space, const struct overlap_set *set,
		      const struct pattern *pattern)
{
	while (set && set->bit != NO_BIT) {
		struct term term = { pattern->match.value.words[set->bit / 64],
				     pattern->match.mask.words[set->bit / 64] };
		enum side side = side_of(term, set->bit);
		uint32_t found = NO_RULE;

		if (set->sides[SIDE_ANY])
			found = overlap_find(space, set->sides[SIDE_ANY], pattern);
		if (found == NO_RULE && side == SIDE_ANY)
			found = overlap_find(space, set->sides[SIDE_ONE], pattern);
		if (found != NO_RULE)
			return found;
		set = set->sides[side == SIDE_ANY ? SIDE_ZERO : side];
	}
	for (uint32_t i = 0; set && i < set->count; i++)
		if (overlaps(space->rules[set->members[i]], pattern))
			return set->members[i];
	return NO_RULE;
}

/* The bit that sets the most pairs of a leaf's members apart, or NO_BIT if none does. */
static uint32_t best_bit(const struct overlap_space *space, const struct overlap_set *leaf)
{
	uint32_t best = NO_BIT;
	float best_score = 0;

	for (uint32_t words = space->words; words; words &= words - 1) {
		uint32_t word = __builtin_ctz(words), ones[64] = { 0 }, zeros[64] = { 0 };

		for (uint32_t i = 0; i < leaf->count; i++) {
			struct term term = rule_term(space->rules[leaf->members[i]], word);

			count_bits(term.value, ones);
			count_bits(term.mask & ~term.value, zeros);
		}
		for (uint32_t bit = 0; bit < 64; bit++) {
			float score = space->weights[64 * word + bit] * ones[bit] * zeros[bit];

			if (score > best_score) {
				best_score = score;
				best = 64 * word + bit;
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
			struct term term = rule_term(space->rules[rule], node->bit / 64);

			set = &node->sides[side_of(term, node->bit)];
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
