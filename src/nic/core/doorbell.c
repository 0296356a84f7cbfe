/* Doorbell pages. */
#include "nic/core/doorbell.h"

#include <errno.h>
#include <stdlib.h>

static const struct object_type doorbell_page_type = { .id = OBJECT_DOORBELL_PAGE };

int doorbell_page_alloc(struct context *context, uint64_t type, struct doorbell_page **result)
{
	struct doorbell_page *page = object_alloc(context, &doorbell_page_type, sizeof(*page));
	int error = page ? context->ops->alloc_doorbell_page(page, type) : ENOMEM;

	if (error) {
		free(page);
		return error;
	}
	object_publish(&page->object);
	*result = page;
	return 0;
}
