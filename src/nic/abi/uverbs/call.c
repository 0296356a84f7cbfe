/* What handlers use to read their attributes and to answer. */
#include "nic/abi/uverbs/call.h"

#include <errno.h>

#include "nic/util/log.h"

const void *call_data(const struct call *call, uint16_t id)
{
	return call_has(call, id) ? attribute_data(call->attributes[call_slot(id)]) : NULL;
}

void call_input(const struct call *call, uint16_t id, void *to, size_t size)
{
	struct udata input = { .in = call_data(call, id), .in_size = call_size(call, id) };

	udata_read(&input, to, size);
}

uint64_t call_number(const struct call *call, uint16_t id)
{
	uint32_t word;

	if (!call_has(call, id))
		return 0;
	if (call_size(call, id) != sizeof(word))
		return call->attributes[call_slot(id)]->data;
	memcpy(&word, &call->attributes[call_slot(id)]->data, sizeof(word));
	return word;
}

int call_flags(const struct call *call, uint16_t id, uint32_t known, uint32_t *flags)
{
	uint64_t value = call_number(call, id);

	*flags = value;
	if (call_size(call, id) % sizeof(uint32_t) || value & ~(uint64_t)known)
		return nic_refuse(EINVAL, "attribute %#x has unknown flags", id);
	return 0;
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
	if (size)
		memcpy(to, from, size);
	if (size < attribute->len)
		memset(to + size, 0, attribute->len - size);
	attribute->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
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
