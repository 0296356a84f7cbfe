/*
 * The device's page table for one region: which pages it may read, and which it may write. It is
 * sparse, and takes memory only for reserved ranges. Lookups need no lock. One thread at a time
 * may reserve, and one at a time may grant or revoke.
 */
#pragma once

#include "nic/util/range.h"

struct page_map {
	void *_Atomic root;
	unsigned int height;
};

/* Pages are numbered from 0. */
void page_map_init(struct page_map *map, uint64_t page_count);
void page_map_free(struct page_map *map);

/* The only call that allocates. */
int page_map_reserve(struct page_map *map, struct range pages);

/* The pages must be reserved. The rights replace those that they had. */
void page_map_grant(struct page_map *map, struct range pages, bool writable);

/* Returns how many of the pages were mapped. */
uint64_t page_map_revoke(struct page_map *map, struct range pages);

/* The first page that lacks the right, or the end of the range. */
uint64_t page_map_first_missing(const struct page_map *map, struct range pages, bool write);

bool page_map_any_read_only(const struct page_map *map, struct range pages);
