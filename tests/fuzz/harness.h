/*
 * What the libFuzzer targets share. Each defines fuzz_start() and fuzz_one(). Those that
 * need a device use the fabric that fuzz.sh names.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The unread part of an input. */
struct bytes {
	const uint8_t *data;
	size_t size;
};

/* Sets the target up, and writes its seeds. */
void fuzz_start(void);
void fuzz_one(struct bytes input);

/* Unlike assert(), it is never compiled out. */
#define require(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__))
_Noreturn void give_up(const char *file, int line);

/* Past the end of the input, these read zeroes. */
void take(struct bytes *input, void *to, size_t size);
uint8_t take_byte(struct bytes *input);

/* A run of bytes after its 16-bit length. */
struct bytes take_chunk(struct bytes *input);

/* A copy in a block of just that size, so that ASan sees any overrun. The caller frees it. */
void *exact_copy(struct bytes bytes);

/* The path of a file that holds these bytes until the next call. */
const char *file_holding(struct bytes bytes);

/* A seed is put together from parts, which the take functions read back. */
void seed_put(const void *data, size_t size);
void seed_put_byte(uint8_t byte);
void seed_put_chunk(const void *data, size_t size);
void seed_end(void);

/* Puts frames of every kind that the parser knows, as chunks. */
void seed_put_frames(void);
