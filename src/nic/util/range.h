/* Half-open ranges of addresses or of page numbers. */
#pragma once

#include <stdbool.h>
#include <unistd.h>

#include "nic/util/macros.h"

struct range {
	uint64_t start, end;
};

static inline bool range_is_empty(struct range range)
{
	return range.start >= range.end;
}

static inline uint64_t range_size(struct range range)
{
	return range.end - range.start;
}

static inline struct range range_common(struct range a, struct range b)
{
	return (struct range){ MAX(a.start, b.start), MIN(a.end, b.end) };
}

/* The smallest range that holds both. */
static inline struct range range_around(struct range a, struct range b)
{
	if (range_is_empty(a) || range_is_empty(b))
		return range_is_empty(a) ? b : a;
	return (struct range){ MIN(a.start, b.start), MAX(a.end, b.end) };
}

/* The whole pages that hold these bytes. */
static inline struct range range_of_pages(uint64_t address, uint64_t size)
{
	uint64_t page = getpagesize();

	return (struct range){ align_down(address, page), align_up(address + size, page) };
}
