/* The page map and the interval tree, against plain arrays. */
#include <stdlib.h>
#include <string.h>

#include "nic/engine/memory/page_map.h"
#include "nic/util/interval_tree.h"
#include "support/random.h"
#include "support/unit.h"

#define SPAN 3000
#define ROUNDS 20000

enum page_state {
	ABSENT,
	READABLE,
	WRITABLE
};

static struct range random_range(uint64_t *seed, uint32_t longest)
{
	uint64_t start = random_below(seed, SPAN), size = 1 + random_below(seed, longest);

	return (struct range){ start, MIN(start + size, SPAN) };
}

static void check_page_map_from(uint64_t base, uint64_t page_count)
{
	uint8_t model[SPAN] = { ABSENT };
	struct page_map map;
	uint64_t seed = base;

	page_map_init(&map, page_count);
	for (int round = 0; round < ROUNDS; round++) {
		struct range at = random_range(&seed, round % 8 ? 70 : 1200);
		struct range pages = { base + at.start, base + at.end };
		uint8_t right = READABLE + random_below(&seed, 2);
		uint64_t page = at.start, mapped = 0;

		while (page < at.end && model[page] >= right)
			page++;
		assert_int_equal(page_map_first_missing(&map, pages, right == WRITABLE),
				 base + page);
		assert_int_equal(page_map_any_read_only(&map, pages),
				 memchr(&model[at.start], READABLE, range_size(at)) != NULL);
		if (random_below(&seed, 2)) {
			assert_int_equal(page_map_reserve(&map, pages), 0);
			page_map_grant(&map, pages, right == WRITABLE);
			for (page = at.start; page < at.end; page++)
				model[page] = right;
			continue;
		}
		for (page = at.start; page < at.end; page++) {
			mapped += model[page] != ABSENT;
			model[page] = ABSENT;
		}
		assert_int_equal(page_map_revoke(&map, pages), mapped);
	}
	page_map_revoke(&map, (struct range){ 0, page_count });
	for (uint64_t page = base; page < base + SPAN; page++)
		assert_int_equal(page_map_revoke(&map, (struct range){ page, page + 1 }), 0);
	page_map_free(&map);
}

static void page_map_agrees_with_an_array(void **state)
{
	check_page_map_from(0, SPAN);
	check_page_map_from((UINT64_C(1) << 33) - SPAN / 2, UINT64_C(1) << 52);
}

struct entry {
	struct interval interval;
	bool inserted;
	unsigned int visits;
};

static void note_visit(struct interval *interval, void *unused)
{
	container_of(interval, struct entry, interval)->visits++;
}

static void interval_tree_finds_exactly_the_overlaps(void **state)
{
	struct entry entries[200] = { 0 };
	struct interval *tree = NULL;
	uint64_t seed = 1;

	for (int round = 0; round < ROUNDS; round++) {
		struct entry *entry = &entries[random_below(&seed, ARRAY_SIZE(entries))];
		struct range query = random_range(&seed, 20);
		bool any = false;

		if (entry->inserted) {
			interval_remove(&tree, &entry->interval);
		} else {
			entry->interval.range = random_range(&seed, round % 64 ? 20 : 1000);
			interval_insert(&tree, &entry->interval);
		}
		entry->inserted = !entry->inserted;

		interval_visit(tree, query, note_visit, NULL);
		for (entry = entries; entry < entries + ARRAY_SIZE(entries); entry++) {
			bool overlaps = entry->inserted &&
					!range_is_empty(range_common(entry->interval.range, query));

			assert_int_equal(entry->visits, overlaps);
			entry->visits = 0;
			any |= overlaps;
		}
		assert_int_equal(interval_any_overlaps(tree, query), any);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(page_map_agrees_with_an_array),
		cmocka_unit_test(interval_tree_finds_exactly_the_overlaps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
