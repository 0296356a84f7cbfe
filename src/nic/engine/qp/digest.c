/* Under --check: detects that a payload has changed between its post call and its sending. */
#include <inttypes.h>
#include <string.h>

#include "nic/engine/memory/buffers.h"
#include "nic/engine/qp/findings.h"

#define BLOCK_SIZE 64
#define BYTES_AT_ONCE 8192

_Static_assert(BLOCK_SIZE == sizeof(((struct digest *)0)->sums), "a block has a word for each sum");

typedef uint64_t lanes __attribute__((vector_size(16)));

static void add_blocks(struct digest *digest, const uint8_t *bytes, size_t blocks)
{
	lanes sums[BLOCK_SIZE / sizeof(lanes)], sums_of_sums[ARRAY_SIZE(sums)], word;

	memcpy(sums, digest->sums, sizeof(sums));
	memcpy(sums_of_sums, digest->sums_of_sums, sizeof(sums));
	for (; blocks; blocks--, bytes += BLOCK_SIZE) {
#pragma GCC unroll 4
		for (size_t i = 0; i < ARRAY_SIZE(sums); i++) {
			memcpy(&word, bytes + i * sizeof(word), sizeof(word));
			sums[i] += word;
			sums_of_sums[i] += sums[i];
		}
	}
	memcpy(digest->sums, sums, sizeof(sums));
	memcpy(digest->sums_of_sums, sums_of_sums, sizeof(sums));
}

/* Only the last piece of a payload may end within a block. */
static void add(struct digest *digest, const uint8_t *bytes, uint32_t size)
{
	uint8_t last[BLOCK_SIZE] = { 0 };

	digest->length += size;
	add_blocks(digest, bytes, size / BLOCK_SIZE);
	if (size % BLOCK_SIZE == 0)
		return;
	memcpy(last, bytes + align_down(size, BLOCK_SIZE), size % BLOCK_SIZE);
	add_blocks(digest, last, 1);
}

static uint64_t mix(uint64_t value, uint64_t word)
{
	value = (value ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return value ^ value >> 32;
}

static uint64_t finish(const struct digest *digest)
{
	uint64_t value = 0;

	for (size_t i = 0; i < ARRAY_SIZE(digest->sums); i++)
		value = mix(mix(value, digest->sums[i]), digest->sums_of_sums[i]);
	return value;
}

bool digest_buffers(const struct engine_qp *qp, const struct buffer_list *buffers, uint64_t *result)
{
	const struct accessor who = qp_accessor(qp);
	_Alignas(CACHE_LINE) uint8_t piece[BYTES_AT_ONCE];
	struct digest digest = { 0 };

	while (digest.length < buffers->length) {
		uint32_t size = MIN(buffers->length - digest.length, sizeof(piece));

		if (!buffers_gather(&who, buffers, digest.length, piece, size))
			return false;
		add(&digest, piece, size);
	}
	*result = finish(&digest);
	return true;
}

void digest_compare(struct engine_qp *qp, const struct work_request *work, const void *payload,
		    uint32_t size)
{
	const struct send_cursor *next = &qp->requester.next;
	struct post_note *note = posts_find_send(qp, next->position);
	struct digest *digest = &qp->posts.sending;
	struct diagnosis diagnosis;

	if (!note || !note->has_digest)
		return;
	if (!next->offset)
		*digest = (struct digest){ .position = next->position };
	/* After a retry in mid-message, the digest may be that of a later request. */
	if (digest->position != next->position || digest->length != next->offset)
		return;
	add(digest, payload, size);
	if (digest->length < work->buffers.length ||
	    finish(digest) == qp->posts.digests[next->position & (qp->sq->size - 1)])
		return;
	note->has_digest = false;
	diagnose(&diagnosis, FINDING_BUFFER_CHANGED,
		 "its %" PRIu64 " bytes at %#" PRIx64 " changed between the post call and their "
		 "sending; leave a buffer alone until its request completes, or send it inline",
		 work->buffers.length, work->buffers.segments[0].address);
	qp_report(qp, next->position, &diagnosis);
}
