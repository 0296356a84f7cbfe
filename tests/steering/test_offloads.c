/* Frames that Linux has left to offloads become what an adapter would have sent. */
#include <netinet/tcp.h>
#include <string.h>

#include "nic/control.h"
#include "support/packets.h"
#include "support/unit.h"

#define IP_ID_AT 18
#define TCP_SEQUENCE_AT 38
#define TCP_FLAGS_AT 47
#define TCP_PAYLOAD_AT 54
#define TCP_FLAG_CWR 0x80
#define VXLAN_SIZE 8

struct results {
	struct packet packets[8];
	size_t count;
};

static void keep(void *context, const struct frame *frame)
{
	struct results *results = context;
	struct packet *packet = &results->packets[results->count++];

	assert_in_range(results->count, 1, 8);
	assert_int_equal(frame->captured, frame->length);
	memcpy(packet->bytes, frame->data, frame->length);
	packet->length = frame->length;
}

static struct results finish(const struct packet *packet, uint32_t mtu)
{
	struct frame frame = frame_of(packet);
	struct results results = { 0 };

	nic_finish_offloads(&frame, mtu, keep, &results);
	return results;
}

static void expect_one(const struct packet *given, uint32_t mtu, const struct packet *expected)
{
	struct results results = finish(given, mtu);

	assert_int_equal(results.count, 1);
	assert_int_equal(results.packets[0].length, expected->length);
	assert_memory_equal(results.packets[0].bytes, expected->bytes, expected->length);
}

/* Of an untagged IPv4 UDP frame with the default addresses. */
static void leave_unfinished(uint8_t *frame, uint32_t length)
{
	uint32_t sum = (2 * 0xc000 + 0x0201 + 0x0202 + IPPROTO_UDP + length - 34) % 0xffff;

	frame[UDP_CHECKSUM_AT] = sum >> 8;
	frame[UDP_CHECKSUM_AT + 1] = sum;
}

static void only_unfinished_checksums_change(void **state)
{
	const struct packet good = udp_to(53);
	struct packet given = good;

	(void)state;
	expect_one(&good, 1500, &good);
	leave_unfinished(given.bytes, given.length);
	expect_one(&given, 1500, &good);
	given.bytes[UDP_CHECKSUM_AT] ^= 1;
	expect_one(&given, 1500, &given);
}

/* Linux works out the outer checksum as if the inner one were finished. */
static void checksums_are_finished_in_a_tunnel(void **state)
{
	const struct packet inner = udp_to(53);
	uint8_t payload[VXLAN_SIZE + UDP_TO_SIZE] = { 0x08 };
	struct packet good, given;

	(void)state;
	memcpy(payload + VXLAN_SIZE, inner.bytes, inner.length);
	given = good = make_packet((struct headers){
		.dst_port = 4789, .payload = payload, .payload_size = sizeof(payload) });
	leave_unfinished(given.bytes + given.length - inner.length, inner.length);
	expect_one(&given, 1500, &good);
}

static void merged_tcp_is_cut_up(void **state)
{
	static const uint8_t flags[] = { TCP_FLAG_CWR | TH_ACK, TH_ACK, TH_ACK | TH_PUSH | TH_FIN };
	uint8_t payload[150];
	struct results results;
	struct packet merged;

	(void)state;
	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = i;
	merged = make_packet((struct headers){
		.protocol = IPPROTO_TCP, .payload = payload, .payload_size = sizeof(payload) });
	merged.bytes[TCP_FLAGS_AT] = flags[0] | flags[2];
	expect_one(&merged, 190, &merged);

	results = finish(&merged, 100);
	assert_int_equal(results.count, 3);
	for (size_t i = 0; i < results.count; i++) {
		const struct packet *segment = &results.packets[i];
		uint32_t size = i < 2 ? 60 : 30;

		assert_int_equal(segment->length, TCP_PAYLOAD_AT + size);
		assert_int_equal(segment->bytes[IP_ID_AT + 1], i);
		assert_int_equal(segment->bytes[TCP_SEQUENCE_AT + 3], 60 * i);
		assert_int_equal(segment->bytes[TCP_FLAGS_AT], flags[i]);
		assert_memory_equal(segment->bytes + TCP_PAYLOAD_AT, payload + 60 * i, size);
	}
}

static void what_cannot_be_cut_passes_whole(void **state)
{
	struct headers headers = { .protocol = IPPROTO_TCP, .payload_size = 150 };
	struct packet packet = make_packet(headers);

	(void)state;
	expect_one(&packet, 40, &packet);
	packet.length--;
	expect_one(&packet, 100, &packet);
	headers.more_fragments = true;
	packet = make_packet(headers);
	expect_one(&packet, 100, &packet);
	packet = make_packet((struct headers){ .payload_size = 150 });
	expect_one(&packet, 100, &packet);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_unfinished_checksums_change),
		cmocka_unit_test(checksums_are_finished_in_a_tunnel),
		cmocka_unit_test(merged_tcp_is_cut_up),
		cmocka_unit_test(what_cannot_be_cut_passes_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
