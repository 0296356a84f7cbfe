/* Fills one chunk after another with the bytes of a capture and the frames in them. */
#pragma once

#include "capture/input.h"
#include "capture/walk.h"

/* Small enough to stay in a core's cache between being read and being walked. */
#define CHUNK_SIZE (256U << 10)

/* Starts out zeroed. */
struct chunk {
	struct capture_batch batch;
	uint8_t *bytes;
	size_t capacity; /* above CHUNK_SIZE only for a record that needs it */
};

struct reader {
	struct problem problem;
	bool with_times;
	bool at_end;
	uint64_t offset; /* in the decompressed capture, of the first byte not walked */
	uint64_t frames;
	struct walk walk;
	struct input input;
};

/* The reader starts out zeroed, and needs closing even if this fails. */
int reader_open(struct reader *reader, const char *path, bool with_times);

/*
 * An empty batch is the end, and `problem` then tells whether it is a good one. The chunk that was
 * filled last must still be as it was left, but may be filled again.
 */
void reader_fill(struct reader *reader, struct chunk *chunk);

void reader_close(struct reader *reader);
void chunk_free(struct chunk *chunk);
