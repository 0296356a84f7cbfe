/*
 * For each digit of the key, four bits, and each of its values, the set of rules that allow it. A
 * frame matches those in the intersection. That takes time in proportion to the rules, but little
 * for each, and the same whatever their masks. A table is quick to make and can forget a rule.
 */
#pragma once

#include "nic/engine/classify/matches.h"

#define DIGIT_BITS 4
#define BLOCK_DIGITS (8 * sizeof(struct key_block) / DIGIT_BITS)

struct digit {
	uint8_t column; /* which of the shape's blocks */
	uint8_t half;
	uint8_t shift;
	uint8_t worth; /* how well it tells rules apart */
};

struct bit_table {
	const struct rule *rules;
	size_t count;
	struct shape shape;
	struct digit digits[KEY_BLOCKS * BLOCK_DIGITS]; /* those that any rule masks, best first */
	unsigned int digit_count;
	struct rule_set *sets; /* by slice of the rules, digit and value */
};

/* The rules, oldest first and two or more, stay the caller's. free(table->sets) undoes it. */
int bit_table_build(struct bit_table *table, const struct shape *shape, const struct rule *rules,
		    size_t count);

void bit_table_forget(struct bit_table *table, size_t index);

/* What a frame costs at most among so many rules, in the steps of hash_tree_search(). */
size_t bit_table_steps(size_t count);

void bit_table_search(const struct bit_table *table, const struct key_batch *batch, uint64_t frames,
		      struct matches *matches);
