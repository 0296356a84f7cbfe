/* What handlers use to read their attributes and to answer. */
#include "nic/abi/uverbs/call.h"

#include <errno.h>

const void *call_data(const struct call *call, uint16_t id)
{
	return call_has(call, id) ? attribute_data(call->attributes[call_slot(id)]) : NULL;
}

void call_input(const struct call *call, uint16_t id, void *to, size_t size)
{
	struct udata input = { .in = call_data(call, id), .in_size = call_size(call, id) };

	udata_read(&input, to, size);
}

/* A short output has just been stored word by word, and a wider load would have to wait for that.
 */
static void copy_out(char *to, const char *from, size_t size)
{
	const size_t word = sizeof(uint64_t);

	for (; size >= word && size <= CACHE_LINE; size -= word, to += word, from += word)
		memcpy(to, from, word);
	if (size)
		memcpy(to, from, size);
}

void call_output(struct call *call, uint16_t id, const void *from, size_t size)
{
	struct ib_uverbs_attr *attribute;
	char *to;

	if (!call_has(call, id))
		return;
	attribute = call->attributes[call_slot(id)];
	to = u64_to_pointer(attribute->data);
	size = MIN(size, attribute->len);
	if (!to && attribute->len) {
		call->fault = EFAULT;
		return;
	}
	attribute->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
	if (size < attribute->len)
		memset(to + size, 0, attribute->len - size);
	copy_out(to, from, size);
}

void call_return_fd(struct call *call, uint16_t id, int fd)
{
	call->attributes[call_slot(id)]->data_s64 = fd;
}

void call_respond(struct call *call, const void *response, size_t size)
{
	call_output(call, UVERBS_ATTR_CORE_OUT, response, size);
}

uint32_t call_response_length(const struct call *call, size_t size)
{
	return MIN(size, call_size(call, UVERBS_ATTR_CORE_OUT));
}

void *call_find(const struct call *call, uint16_t type, uint32_t handle, int *error)
{
	struct object *object;

	*error = object_find(call->context, type, handle, &object);
	return *error ? NULL : object;
}
