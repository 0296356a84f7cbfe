/* The rules are taken in slices, so that the sets of one stay in the cache for a whole batch. */
#include "nic/engine/classify/bit_table.h"

#include <errno.h>
#include <stdlib.h>

#define DIGIT_VALUES (1 << DIGIT_BITS)
#define WORD_BITS 64
#define SLICE_WORDS (CACHE_LINE / sizeof(uint64_t))
#define SLICE_RULES (SLICE_WORDS * WORD_BITS)

/* After so many digits an intersection is usually empty, and it pays to look. */
#define DIGITS_AT_ONCE 8
#define SAMPLE 128

/* A slice costs a frame about one step, and taking its key apart this many. */
#define SETUP_STEPS 8

typedef uint64_t word_pair __attribute__((vector_size(2 * sizeof(uint64_t))));

/* Some of a slice's rules. */
struct rule_set {
	union {
		uint64_t words[SLICE_WORDS];
		word_pair pairs[SLICE_WORDS / 2];
	};
};

/* For each bit of one half of a block, which of 64 rules demand that it be set, or clear. */
struct demands {
	uint64_t ones[WORD_BITS];
	uint64_t zeros[WORD_BITS];
};

static unsigned int digit_value(struct key_block block, struct digit digit)
{
	return ((digit.half ? block.half[1] : block.half[0]) >> digit.shift) % DIGIT_VALUES;
}

static struct rule_set *sets_of(const struct bit_table *table, size_t slice, unsigned int digit)
{
	return &table->sets[(slice * table->digit_count + digit) * DIGIT_VALUES];
}

static const struct rule *nth_rule(const struct bit_table *table, size_t index)
{
	return rule_at(table->rules, index, table->shape.width);
}

/* How many of some pairs of rules contradict each other in the digit. */
static unsigned int worth_of(const struct bit_table *table, struct digit digit)
{
	unsigned int sampled = MIN(table->count, SAMPLE), worth = 0;
	const struct pattern *a = &nth_rule(table, table->count - 1)->patterns[digit.column], *b;

	for (unsigned int i = 0; i < sampled; i++, a = b) {
		b = &nth_rule(table, sample_index(i, sampled, table->count))
			     ->patterns[digit.column];
		worth += digit_value(block_and(a->ones, b->zeros), digit) ||
			 digit_value(block_and(a->zeros, b->ones), digit);
	}
	return worth;
}

static int by_worth(const void *first, const void *second)
{
	const struct digit *a = first, *b = second;

	return b->worth - a->worth;
}

static void choose_digits(struct bit_table *table)
{
	for (unsigned int column = 0; column < table->shape.width; column++) {
		struct key_block masked = { 0 };

		for (size_t i = 0; i < table->count; i++)
			masked = block_or(masked,
					  pattern_mask(&nth_rule(table, i)->patterns[column]));
		for (unsigned int bit = 0; bit < 2 * WORD_BITS; bit += DIGIT_BITS) {
			struct digit digit = { column, bit / WORD_BITS, bit % WORD_BITS, 0 };

			if (!digit_value(masked, digit))
				continue;
			digit.worth = worth_of(table, digit);
			table->digits[table->digit_count++] = digit;
		}
	}
	qsort(table->digits, table->digit_count, sizeof(struct digit), by_worth);
}

/* Makes bit J of word I bit I of word J, by swapping ever smaller squares. */
static void transpose(uint64_t words[WORD_BITS])
{
	uint64_t low = UINT32_MAX;

	for (unsigned int size = WORD_BITS / 2; size; size /= 2, low ^= low << size) {
		for (unsigned int i = 0; i < WORD_BITS; i = (i + size + 1) & ~size) {
			uint64_t differing = (words[i] >> size ^ words[i + size]) & low;

			words[i] ^= differing << size;
			words[i + size] ^= differing;
		}
	}
}

/* A rule that is not there demands the impossible. */
static void read_demands(const struct bit_table *table, size_t first, unsigned int column,
			 unsigned int half, struct demands *demands)
{
	for (size_t i = 0; i < WORD_BITS; i++) {
		const struct rule *rule =
			first + i < table->count ? nth_rule(table, first + i) : NULL;
		bool there = rule && !rule->removed;

		demands->ones[i] = there ? rule->patterns[column].ones.half[half] : UINT64_MAX;
		demands->zeros[i] = there ? rule->patterns[column].zeros.half[half] : UINT64_MAX;
	}
	transpose(demands->ones);
	transpose(demands->zeros);
}

static void fill_digit(struct rule_set *sets, size_t word, const struct demands *demands,
		       unsigned int shift)
{
	uint64_t allowing[DIGIT_VALUES] = { UINT64_MAX };

	for (unsigned int bit = 0; bit < DIGIT_BITS; bit++) {
		for (unsigned int value = 0; value < 1u << bit; value++) {
			allowing[value | 1u << bit] =
				allowing[value] & ~demands->zeros[shift + bit];
			allowing[value] &= ~demands->ones[shift + bit];
		}
	}
	for (unsigned int value = 0; value < DIGIT_VALUES; value++)
		sets[value].words[word] = allowing[value];
}

/* Fills one word of each of a slice's sets. */
static void fill_word(struct bit_table *table, size_t slice, size_t word)
{
	struct demands demands[KEY_BLOCKS][2];

	for (unsigned int column = 0; column < table->shape.width; column++) {
		for (unsigned int half = 0; half < 2; half++)
			read_demands(table, slice * SLICE_RULES + word * WORD_BITS, column, half,
				     &demands[column][half]);
	}
	for (unsigned int d = 0; d < table->digit_count; d++) {
		struct digit digit = table->digits[d];

		fill_digit(sets_of(table, slice, d), word, &demands[digit.column][digit.half],
			   digit.shift);
	}
}

int bit_table_build(struct bit_table *table, const struct shape *shape, const struct rule *rules,
		    size_t count)
{
	size_t slices = howmany(count, SLICE_RULES);

	*table = (struct bit_table){ rules, count, *shape, .digit_count = 0 };
	choose_digits(table);
	table->sets = aligned_alloc(CACHE_LINE, slices * table->digit_count *
							sizeof(struct rule_set[DIGIT_VALUES]));
	if (!table->sets)
		return ENOMEM;
	for (size_t word = 0; word < slices * SLICE_WORDS; word++)
		fill_word(table, word / SLICE_WORDS, word % SLICE_WORDS);
	return 0;
}

void bit_table_forget(struct bit_table *table, size_t index)
{
	struct rule_set *sets = sets_of(table, index / SLICE_RULES, 0);
	size_t word = index % SLICE_RULES / WORD_BITS;

	for (unsigned int value = 0; value < DIGIT_VALUES; value++)
		sets[value].words[word] &= ~(UINT64_C(1) << index % WORD_BITS);
}

size_t bit_table_steps(size_t count)
{
	return SETUP_STEPS + howmany(count, SLICE_RULES);
}

/* The first of a slice's rules that allows all of a key's values, or SLICE_RULES. */
static size_t first_in_slice(const struct rule_set *sets, const uint8_t *values, size_t count)
{
	struct rule_set left;

	memset(&left, 0xff, sizeof(left));
	for (size_t d = 0; d < count;) {
		for (size_t end = MIN(d + DIGITS_AT_ONCE, count); d < end; d++) {
#pragma GCC unroll 4
			for (unsigned int i = 0; i < ARRAY_SIZE(left.pairs); i++)
				left.pairs[i] &= sets[d * DIGIT_VALUES + values[d]].pairs[i];
		}

		word_pair any = left.pairs[0] | left.pairs[1] | left.pairs[2] | left.pairs[3];

		if (!(any[0] | any[1]))
			return SLICE_RULES;
	}

	size_t word = 0;

	while (!left.words[word])
		word++;
	return word * WORD_BITS + __builtin_ctzll(left.words[word]);
}

void bit_table_search(const struct bit_table *table, const struct key_batch *batch, uint64_t frames,
		      struct matches *matches)
{
	uint8_t values[KEY_BATCH][ARRAY_SIZE(table->digits)];

	for (unsigned int d = 0; d < table->digit_count; d++) {
		struct digit digit = table->digits[d];
		const struct key_block *keys = batch->blocks[table->shape.blocks[digit.column]];

		for (uint64_t left = frames; left; left &= left - 1)
			values[first_frame(left)][d] = digit_value(keys[first_frame(left)], digit);
	}
	for (size_t first = 0; first < table->count && frames; first += SLICE_RULES) {
		const struct rule_set *sets = sets_of(table, first / SLICE_RULES, 0);

		for (uint64_t left = frames; left; left &= left - 1) {
			size_t frame = first_frame(left);
			size_t index = first_in_slice(sets, values[frame], table->digit_count);

			if (index == SLICE_RULES)
				continue;
			offer_match(matches, frame, nth_rule(table, first + index));
			matches->frames |= left & -left;
			frames &= ~(left & -left);
		}
	}
}
