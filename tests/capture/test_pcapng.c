/* pcapng files: sections, interfaces, each kind of packet block, and damage. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/sample.h"
#include "support/unit.h"

enum {
	INTERFACE = 1,
	OLD_PACKET = 2,
	SIMPLE_PACKET = 3,
	PACKET = 6,
	SECTION = 0x0a0d0d0a
};
enum {
	NO_OPTION = 0,
	PACKET_FLAGS = 2,
	TIME_RESOLUTION = 9,
	FCS_LENGTH = 13,
	TIME_OFFSET = 14
};

static void pad(void)
{
	put_number(0, -sample.size & 3);
}

static size_t begin_block(uint32_t type)
{
	put_number(type, 4);
	put_number(0, 4);
	return sample.size - 8;
}

static void end_block(size_t start, uint16_t option, uint16_t option_size, uint64_t value)
{
	pad();
	if (option != NO_OPTION) {
		put_number(option, 2);
		put_number(option_size, 2);
		put_number(value, option_size);
		pad();
	}

	size_t end = sample.size;

	sample.size = start + 4;
	put_number(end + 4 - start, 4);
	sample.size = end;
	put_number(end + 4 - start, 4);
}

static void put_section(bool big_endian)
{
	sample.big_endian = big_endian;

	size_t start = begin_block(SECTION);

	put_number(0x1a2b3c4d, 4);
	put_number(1, 2);
	put_number(0, 2);
	put_number(UINT64_MAX, 8);
	end_block(start, NO_OPTION, 0, 0);
}

static void put_interface(uint16_t link, uint16_t option, uint16_t option_size, uint64_t value)
{
	size_t start = begin_block(INTERFACE);

	put_number(link, 2);
	put_number(0, 2);
	put_number(50, 4); /* the snap length */
	end_block(start, option, option_size, value);
}

/* Its time is 3072 ticks. */
static void put_packet(uint32_t type, uint32_t interface, uint32_t size, uint32_t flags)
{
	size_t start = begin_block(type);

	put_number(interface, type == OLD_PACKET ? 2 : 4);
	put_number(UINT16_MAX, type == OLD_PACKET ? 2 : 0);
	put_number(0, 4);
	put_number(3072, 4);
	put_number(size, 4);
	put_number(size, 4);
	put_data(size);
	end_block(start, flags ? PACKET_FLAGS : NO_OPTION, 4, flags);
}

static void expect_last(uint16_t link, uint32_t captured, uint32_t length, uint64_t time)
{
	struct outcome outcome = read_sample(sample.size);

	assert_int_equal(outcome.err, 0);
	assert_int_equal(outcome.last.link, link);
	assert_int_equal(outcome.last.captured, captured);
	assert_int_equal(outcome.last.length, length);
	assert_int_equal(outcome.last_time, time);
}

static void each_section_has_its_own_order_and_interfaces(void **state)
{
	for (int big_endian = 0; big_endian < 2; big_endian++) {
		put_section(big_endian);
		put_interface(FRAME_LINK_ETHERNET, FCS_LENGTH, 1, big_endian ? 32 : 4);
		put_interface(FRAME_LINK_NULL, TIME_RESOLUTION, 1, 0x80 | 11);
		put_interface(FRAME_LINK_COOKED2, TIME_OFFSET, 8, 10);
		put_interface(127, NO_OPTION, 0, 0);
		put_packet(PACKET, 0, 65, 0);
		expect_last(FRAME_LINK_ETHERNET, 61, 61, 3072000);
		put_packet(PACKET, 0, 65, 2 << 5);
		expect_last(FRAME_LINK_ETHERNET, 63, 63, 3072000);
		put_packet(OLD_PACKET, 1, 30, 0);
		expect_last(FRAME_LINK_NULL, 30, 30, 1500000000);
		put_packet(PACKET, 2, 31, 0);
		expect_last(FRAME_LINK_COOKED2, 31, 31, 10003072000);

		size_t start = begin_block(SIMPLE_PACKET);

		put_number(104, 4);
		put_data(50);
		end_block(start, NO_OPTION, 0, 0);
		expect_last(FRAME_LINK_ETHERNET, 50, 100, 10003072000);
	}
	assert_int_equal(read_sample(sample.size).frames, 10);
	put_packet(PACKET, 3, 60, 0);
	expect_error(read_sample(sample.size), ENOTSUP, "link type 127");
}

static void a_section_forgets_the_interfaces_before_it(void **state)
{
	put_section(false);
	assert_int_equal(read_sample(sample.size).err, 0);
	put_interface(FRAME_LINK_ETHERNET, NO_OPTION, 0, 0);
	put_section(false);
	put_packet(PACKET, 0, 60, 0);
	expect_error(read_sample(sample.size), EBADMSG, "not described");
}

static void unknown_blocks_are_skipped_up_to_the_limit(void **state)
{
	for (uint32_t excess = 0; excess <= 4; excess += 4) {
		sample_reset(state);
		put_section(false);
		put_interface(FRAME_LINK_ETHERNET, NO_OPTION, 0, 0);

		size_t start = begin_block(0xbad);

		put_data(CAPTURE_MAX_BLOCK - 12 + excess);
		end_block(start, NO_OPTION, 0, 0);
		put_packet(PACKET, 0, 60, 0);

		struct outcome outcome = read_sample(sample.size);

		assert_int_equal(outcome.frames, !excess);
		assert_int_equal(outcome.err, excess ? EBADMSG : 0);
	}
}

static void damage_never_yields_more_than_the_file_holds(void **state)
{
	srandom(1);
	for (int round = 0; round < 2000; round++) {
		struct capture *capture;
		struct capture_batch batch;
		size_t captured = 0;

		sample_reset(state);
		put_section(round & 1);
		put_interface(FRAME_LINK_ETHERNET, TIME_RESOLUTION, 1, 9);
		put_packet(PACKET, 0, 20, 1);
		put_packet(OLD_PACKET, 0, 21, 0);
		sample.bytes[random() % sample.size] = random();

		int fd = sample_file(sample.size);

		assert_int_equal(capture_open(path_of(fd), CAPTURE_TIMES, &capture), 0);
		while (capture_next(capture, &batch) == 0 && batch.count)
			for (size_t i = 0; i < batch.count; i++)
				captured += batch.frames[i].captured;
		assert_in_range(captured, 0, sample.size);
		capture_close(capture);
		close(fd);
	}
}

static void pcap_and_pcapng_may_be_joined_with_cat(void **state)
{
	for (int big_endian = 0; big_endian < 2; big_endian++) {
		put_section(big_endian);
		put_interface(FRAME_LINK_ETHERNET, NO_OPTION, 0, 0);
		put_packet(PACKET, 0, 60, 0);
		put_pcap_header(PCAP_MICROSECONDS, FRAME_LINK_COOKED);
		put_pcap_frame(72, 72);
	}
	assert_int_equal(read_sample(sample.size).err, 0);
	assert_int_equal(read_sample(sample.size).bytes, 264);
	assert_int_equal(read_sample(sample.size).last.link, FRAME_LINK_COOKED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(each_section_has_its_own_order_and_interfaces, sample_reset),
		cmocka_unit_test_setup(a_section_forgets_the_interfaces_before_it, sample_reset),
		cmocka_unit_test_setup(pcap_and_pcapng_may_be_joined_with_cat, sample_reset),
		cmocka_unit_test(unknown_blocks_are_skipped_up_to_the_limit),
		cmocka_unit_test(damage_never_yields_more_than_the_file_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
