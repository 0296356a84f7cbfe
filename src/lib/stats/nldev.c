/* Talks to RDMA netlink through libmnl. */
#include "lib/stats/nldev.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_ERRNO 4095

static const struct nlattr *take_attribute(struct attributes *attributes)
{
	const struct nlattr *attribute = (const struct nlattr *)attributes->start;
	ptrdiff_t room = attributes->end - attributes->start;

	/* As mnl_attr_ok() does, without a call for each of a dump's millions. */
	if (!attribute || room < (ptrdiff_t)sizeof(*attribute) ||
	    attribute->nla_len < sizeof(*attribute) || attribute->nla_len > room)
		return NULL;
	attributes->start += MNL_ALIGN(attribute->nla_len);
	return attribute;
}

static const struct nlattr *find_attribute(struct attributes attributes, uint16_t type)
{
	const struct nlattr *attribute;

	do
		attribute = take_attribute(&attributes);
	while (attribute && (attribute->nla_type & NLA_TYPE_MASK) != type);
	return attribute;
}

static struct attributes inside(const struct nlattr *nest)
{
	const char *start = (const char *)nest;

	if (!nest)
		return (struct attributes){ 0 };
	return (struct attributes){ start + MNL_ATTR_HDRLEN, start + nest->nla_len };
}

bool attribute_number(struct attributes attributes, uint16_t type, uint64_t *value)
{
	const struct nlattr *attribute = find_attribute(attributes, type);

	switch (attribute ? mnl_attr_get_payload_len(attribute) : 0) {
	case sizeof(uint8_t):
		*value = mnl_attr_get_u8(attribute);
		return true;
	case sizeof(uint32_t):
		*value = mnl_attr_get_u32(attribute);
		return true;
	case sizeof(uint64_t):
		*value = mnl_attr_get_u64(attribute);
		return true;
	default:
		return false;
	}
}

const char *attribute_string(struct attributes attributes, uint16_t type)
{
	struct attributes text = inside(find_attribute(attributes, type));

	return text.start != text.end && text.end[-1] == '\0' ? text.start : NULL;
}

struct attributes attribute_nest(struct attributes attributes, uint16_t type)
{
	return inside(find_attribute(attributes, type));
}

bool attributes_next(struct attributes *table, struct attributes *entry)
{
	*entry = inside(take_attribute(table));
	return entry->start;
}

static struct nlmsghdr *start_request(struct nldev *nldev, enum rdma_nldev_command command,
				      uint16_t flags)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(nldev->buffer);

	request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	request->nlmsg_seq = ++nldev->sequence;
	return request;
}

struct nlmsghdr *nldev_start(struct nldev *nldev, enum rdma_nldev_command command, uint16_t flags,
			     uint32_t device)
{
	struct nlmsghdr *request = start_request(nldev, command, flags);

	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, device);
	return request;
}

/* Both an acknowledgement and the end of a dump begin with a negative errno, or 0. */
static int final_status(const struct nlmsghdr *message)
{
	int status = 0;

	if (mnl_nlmsg_get_payload_len(message) >= sizeof(status))
		memcpy(&status, mnl_nlmsg_get_payload(message), sizeof(status));
	if (status < -LARGEST_ERRNO)
		return EPROTO;
	return status < 0 ? -status : 0;
}

/* Not mnl_cb_run(), which takes a dump that ended in an error for a complete one. */
int nldev_exchange(struct nldev *nldev, nldev_reply_fn *on_reply, void *context)
{
	const struct nlmsghdr *first = (const struct nlmsghdr *)nldev->buffer;

	if (mnl_socket_sendto(nldev->socket, first, first->nlmsg_len) < 0)
		return errno;
	for (;;) {
		ssize_t left =
			mnl_socket_recvfrom(nldev->socket, nldev->buffer, sizeof(nldev->buffer));

		if (left < 0 && errno != EINTR)
			return errno;
		if (left == 0)
			return ECONNRESET;
		/* mnl_nlmsg_ok() would take a length with its top bit set. */
		for (const struct nlmsghdr *message = first; NLMSG_OK(message, left);
		     message = NLMSG_NEXT(message, left)) {
			struct attributes reply = { mnl_nlmsg_get_payload(message),
						    (const char *)message + message->nlmsg_len };

			if (message->nlmsg_seq != nldev->sequence)
				continue;
			if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
				return final_status(message);
			if (message->nlmsg_type >= NLMSG_MIN_TYPE && on_reply)
				on_reply(reply, context);
		}
		if (left > 0)
			return EPROTO;
	}
}

struct device_listing {
	struct nldev *nldev;
	int err;
};

static void add_device(struct attributes reply, void *context)
{
	const char *name = attribute_string(reply, RDMA_NLDEV_ATTR_DEV_NAME);
	struct device_listing *listing = context;
	struct nldev *nldev = listing->nldev;
	struct nldev_device *device;
	uint64_t index;

	if (!name || !attribute_number(reply, RDMA_NLDEV_ATTR_DEV_INDEX, &index))
		return;
	device = reallocarray(nldev->devices, nldev->device_count + 1, sizeof(*device));
	if (!device) {
		listing->err = ENOMEM;
		return;
	}
	nldev->devices = device;
	device += nldev->device_count++;
	device->index = index;
	snprintf(device->name, sizeof(device->name), "%s", name);
}

static int connect_and_list(struct nldev *nldev)
{
	struct device_listing listing = { .nldev = nldev };
	int err;

	nldev->socket = mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC);
	if (!nldev->socket || mnl_socket_bind(nldev->socket, 0, MNL_SOCKET_AUTOPID))
		return errno;
	start_request(nldev, RDMA_NLDEV_CMD_GET, NLM_F_DUMP);
	err = nldev_exchange(nldev, add_device, &listing);
	return err ? err : listing.err;
}

int nldev_connect(struct nldev **nldev)
{
	int err;

	*nldev = calloc(1, sizeof(**nldev));
	if (!*nldev)
		return ENOMEM;
	err = connect_and_list(*nldev);
	if (err) {
		nldev_close(*nldev);
		*nldev = NULL;
	}
	return err;
}

void nldev_close(struct nldev *nldev)
{
	if (!nldev)
		return;
	if (nldev->socket)
		mnl_socket_close(nldev->socket);
	free(nldev->devices);
	free(nldev);
}

int nldev_find_device(const struct nldev *nldev, const char *name, uint32_t *index)
{
	for (size_t i = 0; i < nldev->device_count; i++) {
		if (!strcmp(nldev->devices[i].name, name)) {
			*index = nldev->devices[i].index;
			return 0;
		}
	}
	return ENODEV;
}
