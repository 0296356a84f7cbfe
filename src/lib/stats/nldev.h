/* Requests to RDMA netlink, and checked access to the attributes of its replies. */
#pragma once

#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>
#include <stdbool.h>
#include <stdint.h>

struct nldev_device {
	uint32_t index;
	char name[64];
};

struct nldev {
	struct mnl_socket *socket;
	uint32_t sequence;
	struct nldev_device *devices;
	size_t device_count;
	/* The kernel fills dump messages up to the reader's buffer, and 32 KiB at most. */
	_Alignas(struct nlmsghdr) char buffer[32768];
};

/* A run of attributes: those of a message, or those inside a nest. */
struct attributes {
	const char *start;
	const char *end;
};

typedef void nldev_reply_fn(struct attributes reply, void *context);

/* Connects, and learns the devices' indexes. */
int nldev_connect(struct nldev **nldev);
void nldev_close(struct nldev *nldev);

int nldev_find_device(const struct nldev *nldev, const char *name, uint32_t *index);

/* Starts a request about a device. `flags` is NLM_F_DUMP or NLM_F_ACK. */
struct nlmsghdr *nldev_start(struct nldev *nldev, enum rdma_nldev_command command, uint16_t flags,
			     uint32_t device);

/* Sends the request that was started, and hands each reply to `on_reply` unless that is NULL. */
int nldev_exchange(struct nldev *nldev, nldev_reply_fn *on_reply, void *context);

/* These treat an attribute of the wrong length as absent: false, NULL or an empty run. */
bool attribute_number(struct attributes attributes, uint16_t type, uint64_t *value);
const char *attribute_string(struct attributes attributes, uint16_t type);
struct attributes attribute_nest(struct attributes attributes, uint16_t type);

/* Takes the next nest off the front of a table. */
bool attributes_next(struct attributes *table, struct attributes *entry);
