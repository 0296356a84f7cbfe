#include "nic/engine/memory/access.h"

#include "nic/engine/memory/paging.h"
#include "nic/engine/memory/tracker.h"
#include "nic/engine/memory/window.h"
#include "nic/util/guard.h"

#define LONGEST_RUN 64

/* The region behind a segment that passes every check, and the segment's place in the process. */
static inline struct region *resolve(const struct accessor *who, const struct segment *segment,
				     unsigned int rights, uint64_t *address)
{
	struct memory_key *key = key_check(who, segment, rights);
	struct segment target = *segment;
	struct region *region;

	if (unlikely(key && key->kind == KEY_WINDOW))
		key = window_translate(key, who, rights, &target) ? key_find(target.key) : NULL;
	region = region_of(key);
	if (region)
		*address = region_address(region, target.address);
	return region;
}

/* Makes sure that the device has the pages of `wanted`. A fault reaches on to `segment_end`. */
static bool have_pages(struct region *region, struct range wanted, uint64_t segment_end, bool write)
{
	struct range pages = region_pages(region, wanted);
	uint64_t missing = page_map_first_missing(&region->pages, pages, write);
	bool resolved;

	if (likely(missing == pages.end))
		return true;
	if (region->paging == MR_PINNED)
		return false;
	pages = region_pages(region, (struct range){ wanted.start, segment_end });
	pages.start = missing;
	tracker_leave();
	resolved = paging_fault(region, pages, write);
	tracker_enter();
	return resolved;
}

/* Where the bytes are, with the tracker entered; or NULL. */
static inline void *begin_access(const struct accessor *who, const struct segment *segment,
				 unsigned int rights, uint32_t offset, uint32_t size, bool write)
{
	uint64_t address = 0;
	struct region *region = resolve(who, segment, rights, &address);
	struct range wanted = { address + offset, address + offset + size };

	if (unlikely(!region || (uint64_t)offset + size > segment->length || !wanted.start))
		return NULL;
	tracker_enter();
	if (region->complete || have_pages(region, wanted, address + segment->length, write))
		return u64_to_pointer(wanted.start);
	tracker_leave();
	return NULL;
}

static bool end_access(bool succeeded)
{
	tracker_leave();
	return succeeded;
}

/* InfiniBand does not look at the key of an empty segment. */
bool memory_permits(const struct accessor *who, const struct segment *segment, unsigned int rights)
{
	uint64_t address;

	return !segment->length || resolve(who, segment, rights, &address);
}

bool memory_read(const struct accessor *who, const struct segment *segment, unsigned int rights,
		 uint32_t offset, void *to, uint32_t size)
{
	const void *from;

	if (!size)
		return memory_permits(who, segment, rights);
	from = begin_access(who, segment, rights, offset, size, false);
	return from && end_access(guard_read(to, from, size));
}

bool memory_write(const struct accessor *who, const struct segment *segment, unsigned int rights,
		  uint32_t offset, const void *from, uint32_t size)
{
	void *to;

	if (!size)
		return memory_permits(who, segment, rights);
	to = begin_access(who, segment, rights, offset, size, true);
	return to && end_access(guard_write(to, from, size));
}

/* Makes the leading transfers that lie in one region with all its pages, and says how many. */
static ALWAYS_INLINE unsigned int transfer_run(const struct accessor *who,
					       const struct transfer *transfers, unsigned int count,
					       bool write)
{
	const struct region *region =
		region_of(key_check(who, &transfers->segment, write ? IBV_ACCESS_LOCAL_WRITE : 0));
	struct copy copies[LONGEST_RUN];
	unsigned int run;

	if (!region || !region->complete)
		return 0;
	for (run = 0; run < MIN(count, LONGEST_RUN); run++) {
		const struct transfer *transfer = &transfers[run];
		const struct segment *segment = &transfer->segment;
		void *place = u64_to_pointer(region_address(region, segment->address));

		if (segment->key != region->key.value || transfer->size > segment->length ||
		    !key_spans(&region->key, segment->address, segment->length))
			break;
		copies[run] = write ? (struct copy){ place, transfer->bytes, transfer->size }
				    : (struct copy){ transfer->bytes, place, transfer->size };
	}
	tracker_enter();
	if (unlikely(!region->complete))
		run = 0;
	run = guard_copy_each(copies, run, write ? GUARD_DESTINATION : GUARD_SOURCE);
	tracker_leave();
	return run;
}

static bool transfer_one(const struct accessor *who, const struct transfer *transfer, bool write)
{
	if (!write)
		return memory_read(who, &transfer->segment, 0, 0, transfer->bytes, transfer->size);
	return memory_write(who, &transfer->segment, IBV_ACCESS_LOCAL_WRITE, 0, transfer->bytes,
			    transfer->size);
}

static ALWAYS_INLINE unsigned int transfer_each(const struct accessor *who,
						const struct transfer *transfers,
						unsigned int count, bool write)
{
	unsigned int done = 0;

	while (done < count) {
		unsigned int run = transfer_run(who, &transfers[done], count - done, write);

		if (!run && !transfer_one(who, &transfers[done], write))
			break;
		done += MAX(run, 1);
	}
	return done;
}

unsigned int memory_read_each(const struct accessor *who, const struct transfer *transfers,
			      unsigned int count)
{
	return transfer_each(who, transfers, count, false);
}

unsigned int memory_write_each(const struct accessor *who, const struct transfer *transfers,
			       unsigned int count)
{
	return transfer_each(who, transfers, count, true);
}

bool memory_atomic(const struct accessor *who, const struct segment *segment,
		   enum work_opcode opcode, uint64_t compare, uint64_t operand, uint64_t *original)
{
	uint64_t *word =
		begin_access(who, segment, IBV_ACCESS_REMOTE_ATOMIC, 0, sizeof(*word), true);

	if (!word)
		return false;
	/* A zero-based window can put an aligned address on memory that is not. */
	if ((uintptr_t)word % sizeof(*word))
		return end_access(false);
	if (opcode == WORK_COMPARE_SWAP)
		return end_access(guard_compare_swap(word, compare, operand, original));
	return end_access(guard_fetch_add(word, operand, original));
}
