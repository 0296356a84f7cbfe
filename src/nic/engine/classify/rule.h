/* A rule as a tree stores it: only the key blocks of the tree's shape, ready for testing. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "nic/engine/classify/key.h"

/* The key blocks that a tree's rules may look at. */
struct shape {
	unsigned int width;
	uint8_t blocks[KEY_BLOCKS];
};

/* The commonest shape. Inner loops have a copy of their own for it. */
static const struct shape flow_shape = { .width = 1 };

static inline bool is_flow_shape(const struct shape *shape)
{
	return shape->width == 1 && shape->blocks[0] == 0;
}

/* The bits that must be set and those that must be clear. */
struct pattern {
	struct key_block ones;
	struct key_block zeros;
};

struct rule {
	uint64_t age;
	uint32_t id;
	bool removed;		   /* only in a snapshot, and in a list of changes */
	struct pattern patterns[]; /* one for each block of the shape */
};

union any_rule {
	struct rule rule;
	char room[sizeof(struct rule) + sizeof(struct pattern[KEY_BLOCKS])];
};

static inline size_t rule_size(unsigned int width)
{
	return sizeof(struct rule) + width * sizeof(struct pattern);
}

static inline struct rule *rule_at(const struct rule *rules, size_t index, unsigned int width)
{
	return (struct rule *)((const char *)rules + index * rule_size(width));
}

static inline struct key_block block_and(struct key_block a, struct key_block b)
{
	return (struct key_block){ { a.half[0] & b.half[0], a.half[1] & b.half[1] } };
}

static inline struct key_block block_or(struct key_block a, struct key_block b)
{
	return (struct key_block){ { a.half[0] | b.half[0], a.half[1] | b.half[1] } };
}

static inline struct key_block block_xor(struct key_block a, struct key_block b)
{
	return (struct key_block){ { a.half[0] ^ b.half[0], a.half[1] ^ b.half[1] } };
}

static inline struct key_block block_without(struct key_block a, struct key_block b)
{
	return (struct key_block){ { a.half[0] & ~b.half[0], a.half[1] & ~b.half[1] } };
}

static inline bool block_is_zero(struct key_block block)
{
	return !(block.half[0] | block.half[1]);
}

static inline struct pattern pattern_of(struct key_block value, struct key_block mask)
{
	return (struct pattern){ value, block_without(mask, value) };
}

static inline struct key_block pattern_mask(const struct pattern *pattern)
{
	return block_or(pattern->ones, pattern->zeros);
}

/* The demands of `a` that `b` does not make. */
static inline struct pattern pattern_without(const struct pattern *a, const struct pattern *b)
{
	return (struct pattern){ block_without(a->ones, b->ones),
				 block_without(a->zeros, b->zeros) };
}

/* Whether the pattern demands a value for every one of these bits. */
static inline bool pattern_fixes(const struct pattern *pattern, struct key_block bits)
{
	return block_is_zero(block_without(bits, pattern_mask(pattern)));
}

/* The bits of a key that contradict the pattern. */
static inline struct key_block pattern_conflicts(const struct pattern *pattern,
						 struct key_block key)
{
	return block_or(block_without(pattern->ones, key), block_and(pattern->zeros, key));
}

/* Whether two rules have the same value and mask. */
static inline bool rules_are_alike(const struct rule *a, const struct rule *b, unsigned int width)
{
	return !memcmp(a->patterns, b->patterns, width * sizeof(struct pattern));
}

/* Good in its high bits. Zero stays zero. */
static inline uint64_t mix_bits(uint64_t value)
{
	return (value ^ value >> 32) * 0xd6e8feb86659fd93;
}

static inline uint64_t block_hash(struct key_block block)
{
	return block.half[0] * 0x9e3779b97f4a7c15 + block.half[1] * 0xc2b2ae3d27d4eb4f;
}

/* Adds a pattern to a hash that began as zero. Good in its high bits. */
static inline uint64_t pattern_hash(uint64_t hash, const struct pattern *pattern)
{
	return mix_bits(hash + block_hash(pattern->ones) + 3 * block_hash(pattern->zeros));
}

/* Spreads a sample over a population, unevenly so as not to fall in step with a pattern in it. */
static inline size_t sample_index(unsigned int i, unsigned int sampled, size_t population)
{
	if (sampled == population)
		return i;

	size_t from = population * i / sampled, to = population * (i + 1) / sampled;

	return from + ((uint64_t)(i * i * 0x9e3779b9u) * (to - from) >> 32);
}
