#include "nic/fabric/paged_array.h"

#include <errno.h>
#include <stdbool.h>

#define PAGE_ELEMENTS 1024

uint32_t *paged_array_at(const struct paged_array *array, uint32_t index)
{
	const fabric_ref *pages = fabric_at(array->pages);
	uint32_t *page = fabric_at(pages[index / PAGE_ELEMENTS]);

	return &page[index % PAGE_ELEMENTS];
}

uint32_t *paged_array_grow(struct paged_array *array)
{
	uint32_t index = array->length;
	fabric_ref *pages;

	if (index == PAGED_ARRAY_LIMIT)
		return NULL;
	pages = fabric_need(&array->pages, PAGED_ARRAY_LIMIT / PAGE_ELEMENTS * sizeof(*pages));
	if (!pages || !fabric_need(&pages[index / PAGE_ELEMENTS], PAGE_ELEMENTS * sizeof(uint32_t)))
		return NULL;
	FABRIC_SET(array->length, index + 1);
	return paged_array_at(array, index);
}

/* A link of the free list is odd, which a reference never is. 0 ends the list. */
static uint32_t link_to(uint32_t slot)
{
	return slot << 1 | 1;
}

static bool is_link(uint32_t element)
{
	return element & 1;
}

int slot_table_add(struct slot_table *table, const void *object, uint32_t *slot)
{
	uint32_t *element;

	if (table->first_free) {
		*slot = table->first_free >> 1;
		element = paged_array_at(&table->slots, *slot);
		FABRIC_SET(table->first_free, *element);
	} else {
		*slot = table->slots.length;
		element = paged_array_grow(&table->slots);
		if (!element)
			return ENOMEM;
	}
	FABRIC_SET(*element, fabric_ref_to(object));
	return 0;
}

void slot_table_remove(struct slot_table *table, uint32_t slot)
{
	uint32_t *element = paged_array_at(&table->slots, slot);

	FABRIC_SET(*element, table->first_free);
	FABRIC_SET(table->first_free, link_to(slot));
}

void *slot_table_find(const struct slot_table *table, uint32_t slot)
{
	uint32_t element = slot < table->slots.length ? *paged_array_at(&table->slots, slot) : 0;

	return is_link(element) ? NULL : fabric_at(element);
}
