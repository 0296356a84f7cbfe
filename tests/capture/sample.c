/* Builds a capture in memory, and reads it back through a file. */
#include "capture/sample.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/unit.h"

struct sample sample;

int sample_reset(void **state)
{
	sample.size = 0;
	sample.big_endian = false;
	return 0;
}

void put_number(uint64_t number, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sample.bytes[sample.size++] = number >> 8 * (sample.big_endian ? size - 1 - i : i);
}

void put_data(uint32_t size)
{
	memset(sample.bytes + sample.size, (uint8_t)size, size);
	sample.size += size;
}

void put_pcap_header(uint32_t magic, uint32_t link)
{
	put_number(magic, 4);
	put_number(2, 2);
	put_number(4, 2);
	put_number(0, 8);
	put_number(65535, 4);
	put_number(link, 4);
}

void put_pcap_frame(uint32_t captured, uint32_t length)
{
	put_number(5, 4);
	put_number(7, 4);
	put_number(captured, 4);
	put_number(length, 4);
	put_data(captured);
}

int sample_file(size_t size)
{
	return memory_file(sample.bytes, size);
}

struct outcome read_rest(struct capture *capture)
{
	struct outcome outcome = { 0 };
	struct capture_batch batch;

	while (!(outcome.err = capture_next(capture, &batch)) && batch.count) {
		for (const struct frame *frame = batch.frames; frame < batch.frames + batch.count;
		     frame++) {
			outcome.captured += frame->captured;
			if (frame->captured)
				assert_int_equal(frame->data[0], frame->data[frame->captured - 1]);
		}
		outcome.frames += batch.count;
		outcome.bytes += batch.bytes;
		outcome.last = batch.frames[batch.count - 1];
		outcome.last_time = batch.times ? batch.times[batch.count - 1] : 0;
	}
	capture_close(capture);
	return outcome;
}

/* Reads twice, since the fastest path is the one without times. */
struct outcome read_sample(size_t size)
{
	struct outcome outcomes[2];
	int fd = sample_file(size);

	for (int with_times = 0; with_times < 2; with_times++) {
		struct capture *capture;

		assert_int_equal(
			capture_open(path_of(fd), with_times ? CAPTURE_TIMES : 0, &capture), 0);
		outcomes[with_times] = read_rest(capture);
	}
	close(fd);
	assert_int_equal(outcomes[0].err, outcomes[1].err);
	assert_int_equal(outcomes[0].frames, outcomes[1].frames);
	assert_int_equal(outcomes[0].bytes, outcomes[1].bytes);
	return outcomes[1];
}

void expect_error(struct outcome outcome, int err, const char *message)
{
	assert_int_equal(outcome.err, err);
	if (!strstr(capture_error(), message))
		fail_msg("no '%s' in: %s", message, capture_error());
}
