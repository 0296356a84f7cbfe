/* The search of a forest for any processor, and the choice of a faster one. */
#include "nic/engine/classify/rangetree/walk.h"

#include "nic/engine/classify/matches.h"
#include "nic/engine/classify/rangetree/space.h"

static inline size_t count_passed(const struct range_node *node, int32_t coordinate)
{
	/* The last lane of the line is not the end of a range. */
	quad passed = { 0 }, counted = { -1, -1, -1, 0 }, last;

#pragma GCC unroll 4
	for (unsigned int i = 0; i < FANOUT; i += QUAD) {
		memcpy(&last, (const char *)node + i * sizeof(int32_t), sizeof(last));
		passed -= i + QUAD < FANOUT ? last < coordinate : (last < coordinate) & counted;
	}
	return passed[0] + passed[1] + passed[2] + passed[3];
}

static inline unsigned int test_group(const struct rule *rules, const struct group *group,
				      const struct shape *shape, const struct key_batch *batch,
				      size_t frame)
{
	unsigned int set = 0;

#pragma GCC unroll 4
	for (unsigned int i = GROUP_SIZE; i--;)
		set = 2 * set +
		      rule_matches(ranked_rule(rules, group->ranks[i]), shape, batch, frame);
	return set;
}

void forest_search(const struct forest *forest, enum vectors vectors, const struct key_batch *batch,
		   uint64_t frames, uint32_t ranks[KEY_BATCH])
{
	switch (vectors) {
#ifdef __x86_64__
	case VECTORS_AVX512:
		walk_avx512(forest, batch, frames, ranks);
		break;
	case VECTORS_AVX2:
		walk_avx2(forest, batch, frames, ranks);
		break;
#endif
	default:
		walk(forest, batch, frames, ranks, count_passed, test_group);
	}
}
