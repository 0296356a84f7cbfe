/* The fabric's allocator: a free list for each size, fed from the top of the heap. */
#include <string.h>

#include "nic/fabric/layout.h"
#include "nic/util/log.h"

#define GRAIN 16
#define LARGEST_EXACT_SIZE 1024
#define LARGEST_ALIGNMENT 4096
#define GROWTH_STEP (256 * 1024)

struct free_block {
	fabric_ref next;
	uint32_t size;
};

static uint64_t block_size(size_t size)
{
	if (size <= LARGEST_EXACT_SIZE)
		return align_up(MAX(size, 1), GRAIN);
	return UINT64_C(1) << (64 - __builtin_clzll(size - 1));
}

static fabric_ref *free_list(uint32_t size)
{
	if (size <= LARGEST_EXACT_SIZE)
		return &fabric->heap.free[size / GRAIN];
	return &fabric->heap.free[LARGEST_EXACT_SIZE / GRAIN +
				  __builtin_ctz(size / LARGEST_EXACT_SIZE)];
}

static void push(fabric_ref *list, struct free_block *block, uint32_t size)
{
	FABRIC_SET(*block, ((struct free_block){ .next = *list, .size = size }));
	FABRIC_SET(*list, fabric_ref_to(block));
}

static struct free_block *pop(fabric_ref *list)
{
	struct free_block *block = fabric_at(*list);

	if (block) {
		fabric_save(block, sizeof(*block));
		FABRIC_SET(*list, block->next);
	}
	return block;
}

static void *carve(uint64_t size)
{
	struct fabric_heap *heap = &fabric->heap;
	uint64_t start = align_up(heap->top, MIN(size & -size, LARGEST_ALIGNMENT));
	uint64_t needed = align_up(start + size, GROWTH_STEP);

	if (start + size > heap->backed) {
		if (needed > heap->capacity || fabric_back(needed)) {
			nic_log("the fabric is out of room at %u MiB: is its file system full?",
				heap->backed >> 20);
			return NULL;
		}
		/* Not journaled: the memory is there, whatever becomes of this transaction. */
		heap->backed = needed;
	}
	FABRIC_SET(heap->top, start + size);
	return (char *)fabric + start;
}

void *fabric_alloc(size_t size)
{
	void *block;

	if (size > fabric->heap.capacity / 2)
		return NULL;
	size = block_size(size);
	block = pop(free_list(size));
	if (!block)
		block = carve(size);
	return block ? memset(block, 0, size) : NULL;
}

void *fabric_need(fabric_ref *ref, size_t size)
{
	if (!*ref)
		FABRIC_SET(*ref, fabric_ref_to(fabric_alloc(size)));
	return fabric_at(*ref);
}

void fabric_free(void *block, size_t size)
{
	if (block)
		push(&fabric->heap.retired, block, block_size(size));
}

bool fabric_recycle_one(void)
{
	struct free_block *block = pop(&fabric->heap.retired);

	if (block)
		push(free_list(block->size), block, block->size);
	return block;
}
