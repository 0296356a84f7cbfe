/* A hash set of flows. It keeps only where each came from, and expands that rule again to compare.
 */
#include "lib/count/seen.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/error.h"
#include "lib/rules/expand.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct seen_flow {
	uint32_t hash; /* 0: a free slot */
	uint32_t rule;
	uint32_t index;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * GOLDEN_RATIO;
	return hash ^ hash >> 32;
}

static uint32_t hash_flow(const struct match *flow)
{
	uint64_t hash = 0;

	for (size_t word = 0; word < HEADER_WORDS; word++)
		if (flow->mask.words[word])
			hash = mix(mix(hash + word, flow->mask.words[word]),
				   flow->value.words[word]);
	return (uint32_t)mix(hash, 0) | 1U << 31;
}

static bool holds(const struct seen_flows *seen, const struct seen_flow *slot,
		  const struct match *flow)
{
	struct expansion expansion;
	struct match held;

	expansion_init(&expansion, seen->rules->items[slot->rule]);
	expansion_flow(&expansion, slot->index, &held);
	return memcmp(&held, flow, sizeof(held)) == 0;
}

static int grow(struct seen_flows *seen)
{
	size_t capacity = seen->capacity ? 2 * seen->capacity : 64;
	struct seen_flow *slots = calloc(capacity, sizeof(*slots));

	if (!slots)
		return error_no_memory();
	for (size_t i = 0; i < seen->capacity; i++) {
		size_t at = seen->slots[i].hash;

		if (!at)
			continue;
		while (slots[at & (capacity - 1)].hash)
			at++;
		slots[at & (capacity - 1)] = seen->slots[i];
	}
	free(seen->slots);
	seen->slots = slots;
	seen->capacity = capacity;
	return 0;
}

int seen_flows_add(struct seen_flows *seen, uint32_t rule, uint32_t index, const struct match *flow)
{
	uint32_t hash = hash_flow(flow);

	if (2 * seen->count >= seen->capacity && grow(seen))
		return ENOMEM;
	for (size_t at = hash;; at++) {
		struct seen_flow *slot = &seen->slots[at & (seen->capacity - 1)];

		if (!slot->hash) {
			*slot = (struct seen_flow){ hash, rule, index };
			seen->count++;
			return 0;
		}
		if (slot->hash == hash && holds(seen, slot, flow))
			return EEXIST;
	}
}

void seen_flows_free(struct seen_flows *seen)
{
	free(seen->slots);
}
