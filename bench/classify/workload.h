/* Rules and traffic for both sides of a measurement. Failures end the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "make-capture/workload.h"
#include "nic/frame.h"

enum {
	SRC,
	DST,
	SIDES
};

struct port_range {
	uint16_t low;
	uint16_t high;
};

/* In host byte order. */
struct tuple_rule {
	uint32_t address[SIDES];
	uint8_t prefix[SIDES];
	struct port_range ports[SIDES];
	uint8_t protocol;
	uint8_t protocol_mask;
};

/* The first rule that matches wins. */
struct rule_set {
	struct tuple_rule *rules;
	size_t count;
};

struct traffic {
	struct frame *frames;
	uint8_t *bytes;
	size_t count;
};

static inline uint32_t prefix_mask(unsigned int length)
{
	return (uint32_t)(UINT64_MAX << (32 - length));
}

uint32_t random_below(uint64_t limit);

struct rule_set exact_rules(size_t count);

/* Reads a ClassBench file, gzipped or not. */
struct rule_set read_rules(const char *path);

/* Overlapping prefixes and port ranges; `vague` in a hundred addresses are short or absent. */
struct rule_set generated_rules(size_t count, unsigned int vague);

/* 64-byte frames, each at a random point inside a random rule. */
struct traffic make_traffic(const struct rule_set *set);
struct traffic frame_for_each_rule(const struct rule_set *set);
void free_traffic(struct traffic *traffic);
