/*
 * Reads pcap and pcapng files, plain or compressed with gzip or zstd, as batches of frames.
 *
 * Functions return 0 or a positive errno, and capture_error() then describes the failure.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "nic/frame.h"

#define CAPTURE_MAX_FRAME (1U << 20)  /* captured bytes */
#define CAPTURE_MAX_BLOCK (16U << 20) /* of pcapng */
#define CAPTURE_MAX_INTERFACES 65536  /* in a section of pcapng */

struct capture;

enum capture_flags {
	CAPTURE_TIMES = 1 << 0,
};

struct capture_batch {
	struct frame *frames; /* without any FCS */
	uint64_t *times;      /* nanoseconds since 1970; NULL without CAPTURE_TIMES */
	size_t count;
	uint64_t bytes;	   /* the sum of the frames' lengths */
	uint64_t position; /* how much of the file, as stored, has been read */
};

/* "-" is standard input. The path must outlive the capture. */
int capture_open(const char *path, unsigned int flags, struct capture **capture);

/*
 * Gives the next frames, which last until the next call; a count of 0 is the end. Every whole
 * frame before a fault is given first, and nothing may be read after one.
 *
 * EBADMSG: the capture is cut short or damaged. ENOTSUP: it has an unknown format or link type.
 * EINTR: a signal handler ran while a pipe was being waited for.
 */
int capture_next(struct capture *capture, struct capture_batch *batch);

/* The size of the file as stored, or 0 for a pipe. */
uint64_t capture_size(const struct capture *capture);

void capture_close(struct capture *capture);

/* The calling thread's last failure, starting with the file's name. */
const char *capture_error(void);
