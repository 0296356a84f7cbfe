#include "nic/engine/memory/access.h"

#include "nic/engine/memory/diagnose.h"
#include "nic/engine/memory/paging.h"
#include "nic/engine/memory/tracker.h"
#include "nic/engine/memory/window.h"

#define LONGEST_SERIES 64

/* The region behind a segment that passes every check, and the segment's place in the process. */
static inline struct region *resolve(const struct accessor *who, const struct segment *segment,
				     unsigned int rights, uint64_t *address)
{
	struct memory_key *key = key_check(who, segment, rights);
	struct segment target = *segment;
	struct region *region;

	if (unlikely(key && key->kind == KEY_WINDOW))
		key = window_translate(key, who, rights, &target)
			      ? key_find(who->engine, target.key)
			      : NULL;
	region = region_of(key);
	if (region)
		*address = region_address(region, target.address);
	return region;
}

/* Under --check the access fails, and the finding comes with that failure. */
static NOINLINE bool fault_for(const struct accessor *who, struct region *region,
			       struct range pages, bool write)
{
	struct diagnosis diagnosis;

	if (likely(!diagnose_unpaged(&diagnosis, who, region, write)))
		return paging_fault(region, pages, write);
	if (checking())
		return false;
	finding_report(&(struct finding){ .kind = diagnosis.kind,
					  .device = who->device,
					  .qp = who->qp_number },
		       "%s", diagnosis.cause);
	return paging_fault(region, pages, write);
}

/* Faults in the pages of `wanted` if any is missing. A fault covers the rest of the segment. */
static bool have_pages(const struct accessor *who, struct region *region, struct range wanted,
		       uint64_t segment_end, bool write)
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
	resolved = fault_for(who, region, pages, write);
	tracker_enter();
	return resolved;
}

/* Returns the address of the bytes, after tracker_enter(); or NULL, without it. */
static inline void *begin_access(const struct accessor *who, const struct segment *segment,
				 unsigned int rights, uint32_t offset, uint32_t size, bool write)
{
	uint64_t address = 0;
	struct region *region = resolve(who, segment, rights, &address);
	struct range wanted = { address + offset, address + offset + size };

	if (unlikely(!region || (uint64_t)offset + size > segment->length || !wanted.start))
		return NULL;
	tracker_enter();
	if (region->complete || have_pages(who, region, wanted, address + segment->length, write))
		return u64_to_pointer(wanted.start);
	tracker_leave();
	return NULL;
}

static bool end_access(bool succeeded)
{
	tracker_leave();
	return succeeded;
}

/* InfiniBand does not check the key of an empty segment. */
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

bool memory_read_in_place(const struct memory_source *source, uint32_t size,
			  const struct reader *reader)
{
	const void *from = begin_access(source->who, source->segment, source->rights,
					source->offset, size, false);

	return from && end_access(guard_read_in_place(reader, from, size));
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

static bool fault_whole(const struct accessor *who, const struct segment *segment,
			unsigned int rights)
{
	uint64_t address = 0;
	struct region *region = segment->length ? resolve(who, segment, rights, &address) : NULL;
	struct range addresses = { address, address + segment->length };

	return !region || region->paging == MR_PINNED ||
	       paging_fault(region, region_pages(region, addresses), rights != 0);
}

bool memory_fault_list(const struct accessor *who, const struct segment *segments,
		       unsigned int count, unsigned int rights, uint32_t offset, uint32_t size)
{
	uint64_t address = 0;
	struct region *region = resolve(who, segments, rights, &address);
	struct range pages;
	bool resolved;

	if (likely(!region || region->paging == MR_PINNED))
		return true;
	pages = region_pages(region, (struct range){ address + offset, address + offset + size });
	tracker_enter();
	pages.start = page_map_first_missing(&region->pages, pages, rights != 0);
	tracker_leave();
	if (range_is_empty(pages))
		return true;

	pages.end = region_pages(region, (struct range){ address, address + segments->length }).end;
	resolved = fault_for(who, region, pages, rights != 0);
	for (unsigned int i = 1; i < count && resolved; i++)
		resolved = segments[i].is_inline || fault_whole(who, &segments[i], rights);
	return resolved;
}

/* Copies the leading segments that lie in one fully pinned region. Returns how many. */
static ALWAYS_INLINE unsigned int copy_series(const struct accessor *who,
					      const struct segment *segments,
					      const struct iovec *ours, size_t most, bool write)
{
	const struct region *region =
		region_of(key_check(who, segments, write ? IBV_ACCESS_LOCAL_WRITE : 0));
	void *theirs[LONGEST_SERIES];
	size_t count;

	if (!region || !region->complete)
		return 0;
	for (count = 0; count < MIN(most, LONGEST_SERIES); count++) {
		const struct segment *segment = &segments[count];

		if (segment->key != region->key.value || ours[count].iov_len > segment->length ||
		    !key_spans(&region->key, segment->address, segment->length))
			break;
		theirs[count] = u64_to_pointer(region_address(region, segment->address));
	}
	tracker_enter();
	if (unlikely(!region->complete))
		count = 0;
	count = write ? guard_write_each(theirs, ours, count)
		      : guard_read_each(ours, theirs, count);
	tracker_leave();
	return count;
}

static bool copy_one(const struct accessor *who, const struct segment *segment, struct iovec ours,
		     bool write)
{
	if (write)
		return memory_write(who, segment, IBV_ACCESS_LOCAL_WRITE, 0, ours.iov_base,
				    ours.iov_len);
	return memory_read(who, segment, 0, 0, ours.iov_base, ours.iov_len);
}

static ALWAYS_INLINE unsigned int copy_each(const struct accessor *who,
					    const struct segment *segments,
					    const struct iovec *ours, unsigned int count,
					    bool write)
{
	unsigned int done = 0;

	while (done < count) {
		unsigned int copied =
			copy_series(who, &segments[done], &ours[done], count - done, write);

		if (!copied && !copy_one(who, &segments[done], ours[done], write))
			break;
		done += MAX(copied, 1);
	}
	return done;
}

unsigned int memory_read_each(const struct accessor *who, const struct segment *segments,
			      const struct iovec *to, unsigned int count)
{
	return copy_each(who, segments, to, count, false);
}

unsigned int memory_write_each(const struct accessor *who, const struct segment *segments,
			       const struct iovec *from, unsigned int count)
{
	return copy_each(who, segments, from, count, true);
}

bool memory_atomic(const struct accessor *who, const struct segment *segment,
		   enum work_opcode opcode, uint64_t compare, uint64_t operand, uint64_t *original)
{
	uint64_t *word =
		begin_access(who, segment, IBV_ACCESS_REMOTE_ATOMIC, 0, sizeof(*word), true);

	if (!word)
		return false;
	/* In a zero-based window, an aligned address can map to unaligned memory. */
	if ((uintptr_t)word % sizeof(*word))
		return end_access(false);
	if (opcode == WORK_COMPARE_SWAP)
		return end_access(guard_compare_swap(word, compare, operand, original));
	return end_access(guard_fetch_add(word, operand, original));
}
