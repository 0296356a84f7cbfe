/* A hash table of questions, each stored whole with its answer. */
#include "nic/engine/classify/rangetree/memo.h"

#define FIRST_TABLE_SIZE 256

struct record {
	uint32_t branch;
	uint32_t count;
	char bytes[]; /* the cell, then the list */
};

static struct extent widen(const struct space *space, struct rule_list list, struct extent cell,
			   unsigned int q)
{
	struct extent common = space_box(space, list.items[0])[q];

	for (size_t i = 1; i < list.count; i++)
		common = extent_within(common, space_box(space, list.items[i])[q]);

	quad matters = extent_exceeds(cell, common);
	/* That a field is not zero tells that it is present, and must not be forgotten. */
	quad stay_above_zero = (cell.low > INT32_MIN) & (common.low == INT32_MIN);

	return (struct extent){ quad_select(matters, cell.low, common.low - stay_above_zero),
				quad_select(matters, cell.high, common.high) };
}

void memo_ask(struct question *question, const struct space *space, struct rule_list list,
	      const struct cell *cell)
{
	uint64_t hash = 0;

	question->list = list;
	question->cell_size = space->quads * sizeof(struct extent);
	for (unsigned int q = 0; q < space->quads; q++) {
		struct key_block ends[2];

		question->cell.extents[q] = widen(space, list, cell->extents[q], q);
		memcpy(ends, &question->cell.extents[q], sizeof(ends));
		hash = mix_bits(hash + block_hash(ends[0])) + block_hash(ends[1]);
	}
	for (size_t i = 0; i < list.count; i++)
		hash = (hash << 11 | hash >> 53) + list.items[i];
	/* Never zero, which marks a free place. */
	question->hash = mix_bits(hash) >> 32 | 1u << 31;
}

static bool answers(const struct record *record, const struct question *q)
{
	return record->count == q->list.count && !memcmp(record->bytes, &q->cell, q->cell_size) &&
	       !memcmp(record->bytes + q->cell_size, q->list.items,
		       q->list.count * sizeof(uint32_t));
}

bool memo_find(const struct memo *memo, const struct question *q, uint32_t *branch)
{
	if (!memo->count)
		return false;
	for (size_t at = q->hash;; at++) {
		uint64_t entry = memo->table[at & (memo->table_size - 1)];
		const struct record *record =
			(const void *)((const char *)memo->records.data + (entry >> 32));

		if (!entry)
			return false;
		if ((uint32_t)entry == q->hash && answers(record, q)) {
			*branch = record->branch;
			return true;
		}
	}
}

static void put(uint64_t *table, size_t size, uint64_t entry)
{
	size_t at = entry;

	while (table[at & (size - 1)])
		at++;
	table[at & (size - 1)] = entry;
}

static int grow_table(struct memo *memo)
{
	size_t size = MAX(4 * memo->table_size, FIRST_TABLE_SIZE);
	uint64_t *table = calloc(size, sizeof(*table));

	if (!table)
		return ENOMEM;
	for (size_t at = 0; at < memo->table_size; at++) {
		if (memo->table[at])
			put(table, size, memo->table[at]);
	}
	free(memo->table);
	memo->table = table;
	memo->table_size = size;
	return 0;
}

int memo_add(struct memo *memo, const struct question *q, uint32_t branch)
{
	size_t list_size = q->list.count * sizeof(uint32_t);
	size_t end = memo->used + sizeof(struct record) + q->cell_size + list_size;

	if (end > UINT32_MAX)
		return E2BIG;
	if (buffer_reserve(&memo->records, end) ||
	    (2 * memo->count >= memo->table_size && grow_table(memo)))
		return ENOMEM;

	struct record *record = (void *)((char *)memo->records.data + memo->used);

	*record = (struct record){ branch, q->list.count };
	memcpy(mempcpy(record->bytes, &q->cell, q->cell_size), q->list.items, list_size);
	put(memo->table, memo->table_size, (uint64_t)memo->used << 32 | q->hash);
	memo->used = end;
	memo->count++;
	return 0;
}

void memo_free(struct memo *memo)
{
	free(memo->records.data);
	free(memo->table);
}
