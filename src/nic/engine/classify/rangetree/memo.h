/* Remembers the branches built so far, so that the same question is answered only once. */
#pragma once

#include "nic/engine/classify/rangetree/buffer.h"
#include "nic/engine/classify/rangetree/space.h"

struct memo {
	struct buffer records;
	size_t used;
	uint64_t *table; /* of a record's hash and its offset */
	size_t table_size;
	size_t count;
};

/* All that a branch depends on. */
struct question {
	struct rule_list list;
	struct cell cell;
	size_t cell_size;
	uint32_t hash;
};

/* Widens the cell on the axes where it makes no difference, so that more questions are the same. */
void memo_ask(struct question *question, const struct space *space, struct rule_list list,
	      const struct cell *cell);
bool memo_find(const struct memo *memo, const struct question *question, uint32_t *branch);
int memo_add(struct memo *memo, const struct question *question, uint32_t branch);
void memo_free(struct memo *memo);
