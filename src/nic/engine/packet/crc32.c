#include "nic/engine/packet/crc32.h"

#include <endian.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "nic/util/macros.h"

#define POLYNOMIAL 0xedb88320u
#define ONE 0x80000000u

typedef uint32_t update_function(uint32_t crc, const uint8_t *data, size_t size);

/* tables[n][byte] is the CRC of that byte followed by n zeroes. */
static uint32_t tables[8][256];
static update_function *_Atomic fastest;
static uint32_t (*fastest_copy)(uint32_t crc, uint8_t *to, const uint8_t *data, size_t size);

static uint32_t times_x(uint32_t value)
{
	return value >> 1 ^ (POLYNOMIAL & -(value & 1));
}

uint32_t crc32_multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; a; a <<= 1, b = times_x(b))
		product ^= b & -(a >> 31);
	return product;
}

uint32_t crc32_power_of_x(uint32_t exponent)
{
	uint32_t result = ONE;

	for (uint32_t square = times_x(ONE); exponent; exponent >>= 1) {
		if (exponent & 1)
			result = crc32_multiply(result, square);
		square = crc32_multiply(square, square);
	}
	return result;
}

/* The first of the bytes is the lowest. */
static ALWAYS_INLINE uint32_t add_8_bytes(uint32_t crc, uint64_t bytes)
{
	bytes ^= crc;
	crc = 0;
#pragma GCC unroll 8
	for (unsigned int i = 0; i < 8; i++)
		crc ^= tables[7 - i][(uint8_t)(bytes >> 8 * i)];
	return crc;
}

static uint32_t update_by_table(uint32_t crc, const uint8_t *data, size_t size)
{
	for (; size >= 8; data += 8, size -= 8) {
		uint64_t word;

		memcpy(&word, data, sizeof(word));
		crc = add_8_bytes(crc, le64toh(word));
	}
	while (size--)
		crc = crc >> 8 ^ tables[0][(uint8_t)crc ^ *data++];
	return crc;
}

#ifdef __x86_64__
/*
 * Folding, after Gopal and others, "Fast CRC Computation for Generic Polynomials Using PCLMULQDQ".
 * A block of 16 bytes, multiplied by the right power of x, can be added to a later block without
 * changing the CRC.
 */
#define WITH_PCLMUL __attribute__((target("pclmul")))
#define WITH_VPCLMUL __attribute__((target("pclmul,avx2,vpclmulqdq")))
#define WITH_AVX512 __attribute__((target("pclmul,avx512f,vpclmulqdq")))

static __m128i by_16_bytes, by_64_bytes, by_128_bytes, by_256_bytes;
/* These fold each of the last 16 blocks into a remainder of 96 bits. */
static _Alignas(64) __m128i to_remainder[16];
/* The polynomial with its x^32, in the high half, and its inverse modulo x^64. */
static __m128i barrett_factors;

/* For a block's two halves. The product of reflected operands is one bit short, hence the shift. */
static __m128i fold_factors(unsigned int bytes)
{
	return _mm_set_epi64x((int64_t)crc32_power_of_x(8 * bytes - 32) << 1,
			      (int64_t)crc32_power_of_x(8 * bytes + 32) << 1);
}

static ALWAYS_INLINE __m128i load(const uint8_t *data)
{
	return _mm_loadu_si128((const void *)data);
}

WITH_PCLMUL static ALWAYS_INLINE __m128i fold(__m128i block, __m128i factors, __m128i later)
{
	return _mm_clmulepi64_si128(block, factors, 0x00) ^
	       _mm_clmulepi64_si128(block, factors, 0x11) ^ later;
}

/* Barrett's reduction of a remainder of 96 bits to the CRC. */
WITH_PCLMUL static ALWAYS_INLINE uint32_t reduce(__m128i block)
{
	__m128i quotient = _mm_clmulepi64_si128(block, barrett_factors, 0x00);

	block ^= _mm_clmulepi64_si128(quotient, barrett_factors, 0x10);
	return _mm_cvtsi128_si32(_mm_srli_si128(block, 8));
}

WITH_PCLMUL static ALWAYS_INLINE uint32_t finish(__m128i block, const uint8_t *data, size_t size)
{
	for (; size >= 16; data += 16, size -= 16)
		block = fold(block, by_16_bytes, load(data));
	return update_by_table(reduce(fold(block, to_remainder[15], _mm_setzero_si128())), data,
			       size);
}

WITH_PCLMUL static uint32_t update_by_pclmul(uint32_t crc, const uint8_t *data, size_t size)
{
	__m128i blocks[4];

	if (size < 32)
		return update_by_table(crc, data, size);
	blocks[0] = load(data) ^ _mm_cvtsi32_si128((int)crc);
	if (size < 64)
		return finish(blocks[0], data + 16, size - 16);
	for (size_t i = 1; i < 4; i++)
		blocks[i] = load(data + 16 * i);
	for (data += 64, size -= 64; size >= 64; data += 64, size -= 64) {
#pragma GCC unroll 4
		for (size_t i = 0; i < 4; i++)
			blocks[i] = fold(blocks[i], by_64_bytes, load(data + 16 * i));
	}
	for (size_t i = 1; i < 4; i++)
		blocks[0] = fold(blocks[0], by_16_bytes, blocks[i]);
	return finish(blocks[0], data, size);
}

WITH_VPCLMUL static uint32_t update_by_vpclmul(uint32_t crc, const uint8_t *data, size_t size)
{
	__m256i pairs[4], factors;
	__m128i block = _mm_setzero_si128();

	if (size < 256)
		return update_by_pclmul(crc, data, size);
	factors = _mm256_broadcastsi128_si256(by_128_bytes);
	for (size_t i = 0; i < 4; i++)
		pairs[i] = _mm256_loadu_si256((const void *)(data + 32 * i));
	pairs[0] ^= _mm256_set_epi64x(0, 0, 0, crc);
	for (data += 128, size -= 128; size >= 128; data += 128, size -= 128) {
#pragma GCC unroll 4
		for (size_t i = 0; i < 4; i++)
			pairs[i] = _mm256_clmulepi64_epi128(pairs[i], factors, 0x00) ^
				   _mm256_clmulepi64_epi128(pairs[i], factors, 0x11) ^
				   _mm256_loadu_si256((const void *)(data + 32 * i));
	}
#pragma GCC unroll 4
	for (size_t i = 0; i < 4; i++) {
		block = fold(block, by_16_bytes, _mm256_castsi256_si128(pairs[i]));
		block = fold(block, by_16_bytes, _mm256_extracti128_si256(pairs[i], 1));
	}
	return finish(block, data, size);
}

WITH_AVX512 static ALWAYS_INLINE __m512i fold_512(__m512i blocks, __m512i factors, __m512i later)
{
	return _mm512_clmulepi64_epi128(blocks, factors, 0x00) ^
	       _mm512_clmulepi64_epi128(blocks, factors, 0x11) ^ later;
}

WITH_AVX512 static ALWAYS_INLINE __m512i load_512(uint8_t *to, const uint8_t *data, size_t offset,
						  bool copies)
{
	__m512i blocks = _mm512_loadu_si512(data + offset);

	if (copies)
		_mm512_storeu_si512(to + offset, blocks);
	return blocks;
}

/* For a multiple of 256 bytes, as every MTU is. Copying them on the way costs next to nothing. */
WITH_AVX512 static ALWAYS_INLINE uint32_t fold_by_avx512(uint32_t crc, uint8_t *to,
							 const uint8_t *data, size_t size,
							 bool copies)
{
	const __m512i factors = _mm512_broadcast_i32x4(by_256_bytes);
	__m512i lines[4], sum = _mm512_setzero_si512();
	__m256i pair;

#pragma GCC unroll 4
	for (size_t i = 0; i < 4; i++)
		lines[i] = load_512(to, data, 64 * i, copies);
	lines[0] ^= _mm512_zextsi128_si512(_mm_cvtsi32_si128((int)crc));
	for (size_t done = 256; done < size; done += 256) {
#pragma GCC unroll 4
		for (size_t i = 0; i < 4; i++)
			lines[i] = fold_512(lines[i], factors,
					    load_512(to, data, done + 64 * i, copies));
	}
#pragma GCC unroll 4
	for (size_t i = 0; i < 4; i++)
		sum = fold_512(lines[i], _mm512_load_si512(&to_remainder[4 * i]), sum);
	pair = _mm512_castsi512_si256(sum) ^ _mm512_extracti64x4_epi64(sum, 1);
	return reduce(_mm256_castsi256_si128(pair) ^ _mm256_extracti128_si256(pair, 1));
}

WITH_AVX512 static uint32_t update_by_avx512(uint32_t crc, const uint8_t *data, size_t size)
{
	size_t most = align_down(size, 256);

	if (most)
		crc = fold_by_avx512(crc, NULL, data, most, false);
	return update_by_pclmul(crc, data + most, size - most);
}

WITH_AVX512 static uint32_t copy_by_avx512(uint32_t crc, uint8_t *to, const uint8_t *data,
					   size_t size)
{
	if (unlikely(!size || size % 256))
		return update_by_avx512(crc, memcpy(to, data, size), size);
	return fold_by_avx512(crc, to, data, size, true);
}

static void compute_factors(void)
{
	const uint64_t polynomial = (uint64_t)POLYNOMIAL << 1 | 1;
	uint64_t inverse = 0, rest = 1;

	for (unsigned int bit = 0; bit < 64; bit++) {
		if (rest >> bit & 1) {
			inverse |= UINT64_C(1) << bit;
			rest ^= polynomial << bit;
		}
	}
	barrett_factors = _mm_set_epi64x((int64_t)polynomial, (int64_t)inverse);
	by_16_bytes = fold_factors(16);
	by_64_bytes = fold_factors(64);
	by_128_bytes = fold_factors(128);
	by_256_bytes = fold_factors(256);
	for (unsigned int i = 0; i < 16; i++)
		to_remainder[i] = fold_factors(16 * (15 - i) + 8);
}

static update_function *choose_fastest(void)
{
	compute_factors();
	if (__builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx512f")) {
		fastest_copy = copy_by_avx512;
		return update_by_avx512;
	}
	if (__builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx2"))
		return update_by_vpclmul;
	return __builtin_cpu_supports("pclmul") ? update_by_pclmul : update_by_table;
}
#else
static update_function *choose_fastest(void)
{
	return update_by_table;
}
#endif

static void set_up(void)
{
	for (unsigned int byte = 0; byte < 256; byte++) {
		uint32_t crc = byte;

		for (size_t zeroes = 0; zeroes < ARRAY_SIZE(tables); zeroes++) {
			for (unsigned int bit = 0; bit < 8; bit++)
				crc = times_x(crc);
			tables[zeroes][byte] = crc;
		}
	}
	fastest = choose_fastest();
}

static void set_up_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (unlikely(!fastest))
		pthread_once(&once, set_up);
}

uint32_t crc32_update(uint32_t crc, const void *data, size_t size)
{
	set_up_once();
	return fastest(crc, data, size);
}

uint32_t crc32_copy(uint32_t crc, void *to, const void *data, size_t size)
{
	set_up_once();
	return fastest_copy ? fastest_copy(crc, to, data, size)
			    : fastest(crc, memcpy(to, data, size), size);
}

uint32_t crc32_update_words(uint32_t crc, const uint32_t *words, size_t pairs)
{
	set_up_once();
	for (; pairs--; words += 2)
		crc = add_8_bytes(crc, __builtin_bswap64((uint64_t)words[0] << 32 | words[1]));
	return crc;
}

uint32_t crc32_update_by_table(uint32_t crc, const void *data, size_t size)
{
	set_up_once();
	return update_by_table(crc, data, size);
}
