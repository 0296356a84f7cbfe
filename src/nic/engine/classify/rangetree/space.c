/*
 * Finds the axes from the masks alone: a field ends where rules skip a bit and fix the next. So
 * addresses and ports come out as axes of their own, and so does a VLAN id under its priority.
 */
#include "nic/engine/classify/rangetree/space.h"

#include <errno.h>
#include <stdlib.h>

#define SAMPLE 256
#define BYTE_STARTS 0x80808080u
/* Within a byte, a field starts only where at least this fraction of rules says so. */
#define QUORUM_FRACTION 8

static uint32_t block_word(const struct key_block *block, unsigned int word)
{
	uint32_t value;

	memcpy(&value, (const char *)block + word * sizeof(value), sizeof(value));
	return be32toh(value);
}

static void set_in_word(struct key_block *block, unsigned int word, uint32_t bits)
{
	block->half[word / 2] |= htobe64((uint64_t)bits << (word % 2 ? 0 : 32));
}

static uint32_t mask_word(const struct pattern *pattern, unsigned int word)
{
	struct key_block mask = pattern_mask(pattern);

	return block_word(&mask, word);
}

static uint32_t axis_bits(const struct axis *axis)
{
	return UINT32_MAX << (32 - axis->bits) >> axis->shift;
}

static uint32_t run_starts(uint32_t mask)
{
	return mask & ~(mask >> 1);
}

/* Presence bits follow the masks of other fields, and are left to the leaves. */
static uint32_t presence_bits(unsigned int word)
{
	static const struct flow_key presence = { .outer.present = UINT16_MAX,
						  .tunnel.present = UINT16_MAX,
						  .inner.present = UINT16_MAX };

	return be32toh(presence.words[word]);
}

/* What all the rules do with one word. */
struct word_survey {
	uint32_t starts;
	uint32_t differing;
};

static struct word_survey survey_word(const struct space *space, unsigned int column,
				      unsigned int word)
{
	const struct pattern *first = &space->rules->patterns[column];
	unsigned int sampled = MIN(space->count, SAMPLE), votes[32] = { 0 };
	uint32_t fields = ~presence_bits(space->shape.blocks[column] * KEY_BLOCK_WORDS + word);
	struct word_survey survey = { 0 };

	for (size_t i = 0; i < space->count; i++) {
		const struct pattern *pattern = &space_rule(space, i)->patterns[column];
		struct key_block differing = block_or(block_xor(pattern->ones, first->ones),
						      block_xor(pattern->zeros, first->zeros));

		survey.starts |= run_starts(mask_word(pattern, word) & fields) & BYTE_STARTS;
		survey.differing |= block_word(&differing, word) & fields;
	}
	for (unsigned int i = 0; i < sampled; i++) {
		const struct rule *rule = space_rule(space, sample_index(i, sampled, space->count));
		uint32_t starts = run_starts(mask_word(&rule->patterns[column], word) & fields);

		for (; starts; starts &= starts - 1) {
			if (++votes[__builtin_ctz(starts)] > sampled / QUORUM_FRACTION)
				survey.starts |= starts & -starts;
		}
	}
	return survey;
}

static void find_implied(struct axis *axis, const struct shape *shape)
{
	struct flow_key implied = { 0 }, field = { 0 };
	unsigned int word = shape->blocks[axis->column] * KEY_BLOCK_WORDS + axis->word;

	memset(axis->implied, 0xff, sizeof(axis->implied));
	/* An axis may span two fields, and then either may be the one that is not zero. */
	for (uint32_t bits = axis_bits(axis); bits; bits &= bits - 1) {
		field = implied = (struct flow_key){ 0 };
		field.words[word] = htobe32(bits & -bits);
		key_require_masked_fields(&implied, &field);
		for (unsigned int column = 0; column < shape->width; column++)
			axis->implied[column] = block_and(axis->implied[column],
							  implied.blocks[shape->blocks[column]]);
	}
}

static void add_axes(struct space *space, unsigned int column, unsigned int word)
{
	struct word_survey survey = survey_word(space, column, word);
	uint32_t starts = survey.starts;

	while (starts && space->axis_count < MAX_AXES) {
		struct axis *axis = &space->axes[space->axis_count];

		*axis = (struct axis){ .column = column,
				       .word = word,
				       .shift = __builtin_clz(starts) };
		starts &= UINT32_MAX >> axis->shift >> 1;
		axis->bits = (starts ? __builtin_clz(starts) : 32) - axis->shift;
		if (axis_bits(axis) & survey.differing) {
			find_implied(axis, &space->shape);
			space->axis_count++;
		}
	}
}

static void measure_box(const struct space *space, const struct rule *rule, struct extent *box)
{
	for (unsigned int a = 0; a < space->quads * QUAD; a++) {
		uint32_t ones = 0, zeros = 0;

		if (a < space->axis_count) {
			const struct axis *axis = &space->axes[a];
			const struct pattern *pattern = &rule->patterns[axis->column];

			ones = (block_word(&pattern->ones, axis->word) & axis_bits(axis))
			       << axis->shift;
			zeros = (block_word(&pattern->zeros, axis->word) & axis_bits(axis))
				<< axis->shift;
		}
		box[a / QUAD].low[a % QUAD] = as_coordinate(ones);
		box[a / QUAD].high[a % QUAD] = as_coordinate(~zeros);
	}
}

int space_measure(struct space *space)
{
	space->axis_count = 0;
	for (unsigned int column = 0; column < space->shape.width; column++) {
		for (unsigned int word = 0; word < KEY_BLOCK_WORDS; word++)
			add_axes(space, column, word);
	}
	space->quads = MAX(howmany(space->axis_count, QUAD), 1);
	space->boxes = malloc(space->count * space->quads * sizeof(struct extent));
	if (!space->boxes)
		return ENOMEM;
	for (size_t i = 0; i < space->count; i++)
		measure_box(space, space_rule(space, i), &space->boxes[i * space->quads]);
	return 0;
}

/* Adds to a pattern the top bits of an axis, which all of the cell has in common. */
static void add_common_bits(struct pattern *known, const struct axis *axis, int32_t low,
			    int32_t high)
{
	uint32_t differing = (uint32_t)low ^ (uint32_t)high;
	uint32_t common = differing ? ~(UINT32_MAX >> __builtin_clz(differing)) : UINT32_MAX;
	uint32_t value = (uint32_t)as_coordinate(low) >> axis->shift;
	uint32_t bits = common >> axis->shift & axis_bits(axis);

	set_in_word(&known->ones, axis->word, value & bits);
	set_in_word(&known->zeros, axis->word, ~value & bits);
}

void space_known_bits(const struct space *space, const struct cell *cell, struct pattern *known)
{
	memset(known, 0, space->shape.width * sizeof(*known));
	for (unsigned int a = 0; a < space->axis_count; a++) {
		const struct axis *axis = &space->axes[a];
		int32_t low = box_low(cell->extents, a);

		add_common_bits(&known[axis->column], axis, low, box_high(cell->extents, a));
		for (unsigned int column = 0; low != INT32_MIN && column < space->shape.width;
		     column++)
			known[column].ones = block_or(known[column].ones, axis->implied[column]);
	}
}
