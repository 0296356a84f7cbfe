/* Memory that grows, and may move when it does. */
#pragma once

#include <errno.h>
#include <stdlib.h>

struct buffer {
	void *data;
	size_t size;
};

static inline int buffer_reserve(struct buffer *buffer, size_t size)
{
	if (size <= buffer->size)
		return 0;

	void *data = realloc(buffer->data, size + size / 2);

	if (!data)
		return ENOMEM;
	*buffer = (struct buffer){ data, size + size / 2 };
	return 0;
}
