#include "nic/abi/uverbs/envelope.h"

#include <errno.h>
#include <stdlib.h>

#include "nic/abi/uverbs/api.h"
#include "nic/util/log.h"

#define MAX_COMMAND_SIZE 4096

static const struct attribute udata_attributes[] = {
	{ UVERBS_ATTR_UHW_IN, ATTR_IN, ATTR_OPTIONAL, .size = ATTR_ANY_SIZE },
	{ UVERBS_ATTR_UHW_OUT, ATTR_OUT, ATTR_OPTIONAL, .size = ATTR_ANY_SIZE },
	{ 0 },
};

static const struct attribute *find_in(const struct attribute *list, uint16_t id)
{
	for (; list->kind != ATTR_END; list++) {
		if (list->id == id)
			return list;
	}
	return NULL;
}

/* Libraries tend to give attributes in the order of the table, so `expected` is tried first. */
static const struct attribute *find_attribute(const struct method *method,
					      const struct attribute *expected, uint16_t id)
{
	const struct attribute *found;

	if (likely(expected->id == id && expected->kind != ATTR_END))
		return expected;
	found = find_in(method->attributes, id);
	return !found && method->has_udata ? find_in(udata_attributes, id) : found;
}

static bool has_size(const struct attribute *spec, size_t size)
{
	size_t least = spec->min_size || spec->size == ATTR_ANY_SIZE ? spec->min_size : spec->size;

	return size >= least && (size <= spec->size || spec->kind == ATTR_IN_EXTENSIBLE);
}

static bool has_unknown_tail(const struct attribute *spec, const struct ib_uverbs_attr *attribute)
{
	struct udata input = { .in = attribute_data(attribute), .in_size = attribute->len };

	return attribute->len > spec->size && (!input.in || !udata_ends_at(&input, spec->size));
}

static int take_handle(struct call *call, const struct attribute *spec,
		       struct ib_uverbs_attr *attribute)
{
	struct object **object = &call->found[call_slot(spec->id)].object;
	struct context *context = call->context;

	if (spec->kind == ATTR_NEW_OBJECT) {
		if (!context->started)
			return EINVAL;
		attribute->data = handles_next(&context->handles);
		return 0;
	}
	if (attribute->data_s64 < 0)
		return EINVAL;
	if (spec->kind == ATTR_OLD_OBJECT)
		return object_find_any(context, spec->type, attribute->data, object);
	return object_find(context, spec->type, attribute->data, object);
}

static int take_descriptor(struct call *call, const struct attribute *spec, int64_t fd)
{
	if (fd != (int)fd)
		return EINVAL;
	return event_file_find(fd, spec->type, &call->found[call_slot(spec->id)].queue);
}

/* Every input will be read, so a NULL one can be reported before the handler has begun. */
static int take_input(struct call *call, const struct attribute *spec,
		      const struct ib_uverbs_attr *attribute)
{
	if (!attribute_data(attribute))
		call->fault = EFAULT;
	return has_size(spec, attribute->len) ? 0 : EINVAL;
}

static int take_attribute(struct call *call, const struct attribute *spec,
			  struct ib_uverbs_attr *attribute)
{
	unsigned int slot = call_slot(spec->id);
	size_t size = attribute->len;

	if (call->present & UINT32_C(1) << slot)
		return EINVAL;
	call->present |= UINT32_C(1) << slot;
	call->attributes[slot] = attribute;

	if (unlikely(spec->kind == ATTR_IN_EXTENSIBLE) && has_unknown_tail(spec, attribute))
		return EOPNOTSUPP;
	if (attribute->attr_data.reserved)
		return EINVAL;
	switch (spec->kind) {
	case ATTR_IN:
	case ATTR_IN_EXTENSIBLE:
		return take_input(call, spec, attribute);
	case ATTR_CONSTANT:
		return size == sizeof(uint64_t) ? 0 : EINVAL;
	case ATTR_FLAGS:
		return size >= sizeof(uint32_t) && size <= sizeof(uint64_t) ? 0 : EINVAL;
	case ATTR_OUT:
		return has_size(spec, size) ? 0 : EINVAL;
	case ATTR_FD:
		return size ? EINVAL : take_descriptor(call, spec, attribute->data_s64);
	case ATTR_NEW_FD:
		return size ? EINVAL : 0;
	default:
		return size ? EINVAL : take_handle(call, spec, attribute);
	}
}

static int take_attributes(struct call *call, const struct method *method,
			   struct ib_uverbs_ioctl_hdr *header)
{
	struct ib_uverbs_attr *attribute = header->attrs, *end = attribute + header->num_attrs;
	const struct attribute *expected = method->attributes;

	for (; attribute < end; attribute++) {
		const struct attribute *spec = find_attribute(method, expected, attribute->attr_id);
		int error = 0;

		if (likely(spec)) {
			error = take_attribute(call, spec, attribute);
			expected = spec + 1;
		} else if (attribute->flags & UVERBS_ATTR_F_MANDATORY) {
			error = EPROTONOSUPPORT;
		}
		if (unlikely(error))
			return nic_refuse(error, "object %#x, method %#x: attribute %#x: error %d",
					  header->object_id, header->method_id, attribute->attr_id,
					  error);
	}
	return 0;
}

static int check_whole(const struct call *call, const struct method *method)
{
	for (const struct attribute *spec = method->attributes; spec->kind != ATTR_END; spec++) {
		if (spec->required && !call_has(call, spec->id))
			return nic_refuse(EINVAL, "attribute %#x is missing", spec->id);
	}
	if (!call->context->started && !method->before_context)
		return nic_refuse(EINVAL, "this descriptor has no context yet");
	return call->fault;
}

int envelope_udata(struct call *call, uint16_t in, uint16_t out, struct udata *udata)
{
	*udata = (struct udata){
		.in = call_data(call, in),
		.out = call_room(call, out),
		.in_size = call_size(call, in),
		.out_size = call_size(call, out),
	};
	return (udata->in_size && !udata->in) || (udata->out_size && !udata->out) ? EFAULT : 0;
}

static int run_with_udata(struct call *call, const struct method *method)
{
	int error = envelope_udata(call, UVERBS_ATTR_UHW_IN, UVERBS_ATTR_UHW_OUT, &call->udata);

	if (error)
		return error;
	/* The library passes uninitialised memory, and trusts every field that it knows. */
	if (call->udata.out_size)
		memset(call->udata.out, 0, call->udata.out_size);
	error = method->handler(call);
	if (!error && call_has(call, UVERBS_ATTR_UHW_OUT))
		call->attributes[call_slot(UVERBS_ATTR_UHW_OUT)]->flags |=
			UVERBS_ATTR_F_VALID_OUTPUT;
	return error;
}

static int run_handler(struct call *call, const struct method *method)
{
	int error = 0;

	if (method->handler)
		error = method->has_udata ? run_with_udata(call, method) : method->handler(call);
	return error ? error : call->fault;
}

static int prepare(struct call *call, const struct method *method,
		   struct ib_uverbs_ioctl_hdr *header)
{
	int error = take_attributes(call, method, header);

	return error ? error : check_whole(call, method);
}

/* This works on an inherited context too, and on one whose device has gone. */
static int run_destroy(struct call *call, const struct method *method,
		       struct ib_uverbs_ioctl_hdr *header, uint16_t handle_id)
{
	struct object *object;
	int error = prepare(call, method, header);

	if (error)
		return error;
	object = call_object(call, handle_id);
	error = object_retire(object);
	if (error)
		return error;
	error = run_handler(call, method);
	free(object);
	return error;
}

static int run(struct call *call, const struct method *method, struct ib_uverbs_ioctl_hdr *header)
{
	struct handles *handles = &call->context->handles;
	uint32_t new_handle = handles_next(handles);
	struct object *created;
	int error;

	for (const struct attribute *spec = method->attributes; spec->kind != ATTR_END; spec++) {
		if (spec->kind == ATTR_OLD_OBJECT)
			return run_destroy(call, method, header, spec->id);
	}
	error = context_enter(call->context);
	if (!error)
		error = prepare(call, method, header);
	if (!error)
		error = run_handler(call, method);
	created = error ? handles_find(handles, new_handle) : NULL;
	if (created && object_retire(created) == 0)
		free(created);
	return error;
}

/* Flattened, because programs read counters in a tight loop. */
__attribute__((flatten)) static int run_concurrently(struct call *call, const struct method *method,
						     struct ib_uverbs_ioctl_hdr *header)
{
	struct context *context = call->context;
	struct seat *seat;
	int error;

	if (context->device->removed)
		return EIO;
	seat = seat_take(&context->handles.readers);
	error = prepare(call, method, header);
	if (!error)
		error = run_handler(call, method);
	seat_leave(&context->handles.readers, seat);
	return error;
}

static int check_header(const struct context *context, const struct ib_uverbs_ioctl_hdr *header)
{
	if (!header)
		return EFAULT;
	if (header->length > MAX_COMMAND_SIZE ||
	    header->length != sizeof(*header) + header->num_attrs * sizeof(*header->attrs))
		return EINVAL;
	if (header->reserved1 || header->reserved2)
		return EPROTONOSUPPORT;
	return header->driver_id == context->ops->id ? 0 : EINVAL;
}

int envelope_open(struct context *context, struct ib_uverbs_ioctl_hdr *header)
{
	const struct method *method;
	struct call call;
	int error = check_header(context, header);

	if (error)
		return error;
	method = method_find(context->ops, header->object_id, header->method_id);
	if (!method)
		return nic_refuse(EPROTONOSUPPORT, "object %#x has no method %#x%s",
				  header->object_id, header->method_id,
				  absence_hint(header->object_id));

	/* Clearing the slots too would be a good part of what reading a counter costs. */
	memset(&call, 0, offsetof(struct call, attributes));
	call.context = context;
	if (method->concurrent && !context_is_inherited(context))
		return run_concurrently(&call, method, header);
	core_lock();
	error = run(&call, method, header);
	core_unlock();
	return error;
}
