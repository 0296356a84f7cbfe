/* The search of a forest with AVX2 and with AVX-512. */
#include "nic/engine/classify/rangetree/walk.h"

#ifdef __x86_64__

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX512 __attribute__((target("avx512f,avx2,bmi,bmi2,popcnt")))

/* The last lane of a node's first line is not the end of a range. */
#define END_LANES ((1u << (FANOUT - 1)) - 1)

static inline AVX2 size_t count_passed_avx2(const struct range_node *node, int32_t coordinate)
{
	const __m256i *last = (const __m256i *)node;
	__m256i key = _mm256_set1_epi32(coordinate);
	/* Two bytes for each lane, in another order but with the last still last. */
	uint32_t bytes = _mm256_movemask_epi8(_mm256_packs_epi32(_mm256_cmpgt_epi32(key, last[0]),
								 _mm256_cmpgt_epi32(key, last[1])));

	return __builtin_popcount(bytes & 0x15555555);
}

static inline AVX512 size_t count_passed_avx512(const struct range_node *node, int32_t coordinate)
{
	return __builtin_popcount(_mm512_mask_cmpgt_epi32_mask(
		END_LANES, _mm512_set1_epi32(coordinate), _mm512_load_si512(node)));
}

static inline AVX2 unsigned int test_group(const struct rule *rules, const struct group *group,
					   const struct shape *shape, const struct key_batch *batch,
					   size_t frame)
{
	const __m256i low_half = _mm256_setr_epi64x(-1, -1, 0, 0);
	__m256i conflicts[GROUP_SIZE] = { 0 };

	for (unsigned int column = 0; column < shape->width; column++) {
		const void *key = &batch->blocks[shape->blocks[column]][frame];
		/* The key's clear bits face a pattern's ones, and its set bits the zeros. */
		__m256i opposite = _mm256_broadcastsi128_si256(_mm_loadu_si128(key)) ^ low_half;

#pragma GCC unroll 4
		for (unsigned int i = 0; i < GROUP_SIZE; i++) {
			const void *pattern =
				&ranked_rule(rules, group->ranks[i])->patterns[column];

			conflicts[i] |= opposite & _mm256_loadu_si256(pattern);
		}
	}

	/* Saturation keeps what is not zero so. This leaves a 32-bit lane a rule in each half. */
	__m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(conflicts[0], conflicts[1]),
					    _mm256_packs_epi32(conflicts[2], conflicts[3]));
	__m128i any = _mm256_castsi256_si128(packed) | _mm256_extracti128_si256(packed, 1);

	return _mm_movemask_ps((__m128)_mm_cmpeq_epi32(any, _mm_setzero_si128()));
}

AVX2 void walk_avx2(const struct forest *forest, const struct key_batch *batch, uint64_t frames,
		    uint32_t *ranks)
{
	walk(forest, batch, frames, ranks, count_passed_avx2, test_group);
}

AVX512 void walk_avx512(const struct forest *forest, const struct key_batch *batch, uint64_t frames,
			uint32_t *ranks)
{
	walk(forest, batch, frames, ranks, count_passed_avx512, test_group);
}

#endif
