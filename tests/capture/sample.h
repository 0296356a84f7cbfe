/* Builds a capture in memory, and reads it back through a file. */
#pragma once

#include <stdbool.h>

#include "capture/capture.h"
#include "support/process.h"

#define SAMPLE_CAPACITY (20U << 20)
#define PCAP_MICROSECONDS 0xa1b2c3d4
#define PCAP_NANOSECONDS 0xa1b23c4d

struct sample {
	uint8_t bytes[SAMPLE_CAPACITY];
	size_t size;
	bool big_endian;
};

extern struct sample sample;

struct outcome {
	int err;
	uint64_t frames;
	uint64_t bytes;
	uint64_t captured;
	struct frame last; /* its data is gone */
	uint64_t last_time;
};

/* A cmocka setup. */
int sample_reset(void **state);

void put_number(uint64_t number, size_t size);
/* Frame data: every byte is the low byte of the size, which reading checks. */
void put_data(uint32_t size);

void put_pcap_header(uint32_t magic, uint32_t link);
/* Its time is 5 seconds and 7 ticks. */
void put_pcap_frame(uint32_t captured, uint32_t length);

/* A descriptor of a file that holds the sample's first `size` bytes. */
int sample_file(size_t size);

struct outcome read_rest(struct capture *capture);
struct outcome read_sample(size_t size);

void expect_error(struct outcome outcome, int err, const char *message);
