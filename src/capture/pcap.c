/* The pcap format: a file header, then a small header before each frame. */
#include <errno.h>

#include "capture/walk.h"

#define MAGIC_MICROSECONDS 0xa1b2c3d4
#define MAGIC_NANOSECONDS 0xa1b23c4d
#define MAJOR_VERSION 2

enum {
	FILE_MAJOR_VERSION = 4,
	FILE_LINK = 20,
	FILE_HEADER_SIZE = 24,
};

enum {
	RECORD_SECONDS = 0,
	RECORD_TICKS = 4,
	RECORD_CAPTURED = 8,
	RECORD_LENGTH = 12,
	RECORD_HEADER_SIZE = 16,
};

#define LINK_HAS_FCS (1U << 26)
#define LINK_FCS_SHIFT 28 /* in units of two bytes */

static bool is_magic(uint32_t number)
{
	return number == MAGIC_MICROSECONDS || number == MAGIC_NANOSECONDS;
}

bool pcap_recognise(const uint8_t *magic)
{
	return is_magic(load32(magic, false)) || is_magic(load32(magic, true));
}

/* Files that were joined with cat have a file header where a record should be. */
static int leave_records(struct walk *walk, uint32_t captured)
{
	if (pcap_recognise(walk->next))
		walk->step = pcap_walk_header;
	else if (pcapng_recognise(walk->next))
		walk->step = pcapng_walk_blocks;
	else
		return walk_refuse_frame(walk, captured);
	return 0;
}

/* The hot loop. It is inlined for constant arguments, which take the tests out of it. */
static inline __attribute__((always_inline)) int
take_records(struct walk *walk, struct capture_batch *batch, bool swapped, bool is_plain)
{
	struct interface *interface = walk->interfaces;
	const uint8_t *next = walk->next, *end = walk->end;
	struct frame *frame = batch->frames + batch->count;
	uint32_t captured = 0;
	uint64_t bytes = 0;
	bool sound = true;

	for (; end - next >= RECORD_HEADER_SIZE; next += RECORD_HEADER_SIZE + captured, frame++) {
		uint32_t length = load32(next + RECORD_LENGTH, swapped);

		captured = load32(next + RECORD_CAPTURED, swapped);
		sound = frame_is_sound(captured, length);
		if (!sound || end - next - RECORD_HEADER_SIZE < captured)
			break;
		frame_init(frame, &interface->link, next + RECORD_HEADER_SIZE, captured, length);
		if (!is_plain && !interface->link.is_plain)
			link_strip_fcs(&interface->link, frame);
		if (!is_plain && batch->times)
			batch->times[frame - batch->frames] =
				(uint64_t)load32(next + RECORD_SECONDS, swapped) * NANOSECONDS +
				load32(next + RECORD_TICKS, swapped) *
					(NANOSECONDS / interface->ticks_per_second);
		bytes += frame->length;
	}
	batch->count = frame - batch->frames;
	batch->bytes += bytes;
	walk->next = next;
	if (!sound)
		return leave_records(walk, captured);
	if (walk_has(walk, RECORD_HEADER_SIZE))
		walk->needed += captured;
	return 0;
}

static int walk_records(struct walk *walk, struct capture_batch *batch)
{
	if (!walk->swapped && walk->interfaces->link.is_plain && !batch->times)
		return take_records(walk, batch, false, true);
	return take_records(walk, batch, walk->swapped, false);
}

int pcap_walk_header(struct walk *walk, struct capture_batch *batch)
{
	const uint8_t *header = walk->next;
	struct interface *interface;

	if (!walk_has(walk, FILE_HEADER_SIZE))
		return 0;
	walk->swapped = !is_magic(load32(header, false));
	walk->interface_count = 0;

	uint16_t version = load16(header + FILE_MAJOR_VERSION, walk->swapped);
	uint32_t link = load32(header + FILE_LINK, walk->swapped);
	int err = walk_add_interface(walk, (uint16_t)link, &interface);

	if (err)
		return err;
	if (version != MAJOR_VERSION)
		return problem_set(walk->problem, ENOTSUP, "unknown pcap version %u", version);
	if (!interface->link.supported)
		return link_refuse(&interface->link, walk->problem);
	if (link & LINK_HAS_FCS)
		link_declare_fcs(&interface->link, 2 * (link >> LINK_FCS_SHIFT));
	if (load32(header, walk->swapped) == MAGIC_NANOSECONDS)
		interface->ticks_per_second = NANOSECONDS;
	walk->next += FILE_HEADER_SIZE;
	walk->step = walk_records;
	return walk_records(walk, batch);
}
