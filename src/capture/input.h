/* The bytes of a file or a pipe, decompressed if they start like gzip or zstd. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <zlib.h>
#include <zstd.h>

#include "capture/problem.h"

struct input {
	struct problem *problem;
	int fd;
	uint64_t size; /* of a regular file when it was opened, or 0 */
	uint64_t position;
	const struct codec *codec; /* NULL: not compressed */
	bool within_stream;	   /* the compressed data may not end here */
	z_stream gzip;
	ZSTD_DStream *zstd;
	/* Read from the file and not yet used. */
	const uint8_t *pending;
	size_t pending_size;
	uint8_t buffer[1 << 16];
};

/* The input starts out zeroed, and needs closing even if this fails. */
int input_open(struct input *input, const char *path, struct problem *problem);

/* Waits for at least one byte. `got` is 0 at the end, and may be above 0 with a failure. */
int input_read(struct input *input, uint8_t *bytes, size_t size, size_t *got);

void input_close(struct input *input);
