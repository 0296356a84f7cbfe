/* A netlink client that flattens whatever it is answered into one list of attributes. */
#pragma once

#include <errno.h>
#include <libmnl/libmnl.h>

#include "nic/abi/nldev/uapi.h"
#include "support/endpoint.h"

#define ATTR(name) RDMA_NLDEV_ATTR_##name
#define COMMAND(name) RDMA_NLDEV_CMD_##name

struct field {
	uint16_t type;
	uint64_t number;
	char text[40];
};

/* The u32 attributes of a request. */
#define FIELDS(...) ((const struct field[]){ __VA_ARGS__, { 0 } })
#define FIELD(name, value)                                                                         \
	{                                                                                          \
		.type = ATTR(name), .number = (value)                                              \
	}
#define ON_PORT(device) FIELD(DEV_INDEX, device), FIELD(PORT_INDEX, 1)

/* What the last request brought. */
extern struct answer {
	struct field *fields;
	size_t count, messages;
} answer;

struct mnl_socket *open_netlink(void);

/* The request lasts until the next is made. */
struct nlmsghdr *make_request(unsigned int command, uint16_t flags, const struct field *fields);

/* These return the errno of the answer. */
int read_answer(struct mnl_socket *socket);
int send_request(const struct nlmsghdr *request);
int ask(unsigned int command, const struct field *fields);
int dump(unsigned int command, const struct field *fields);

size_t count_in_answer(uint16_t type);
/* Both give the first, which must be there. */
uint64_t number_in_answer(uint16_t type);
uint64_t counter_in_answer(const char *name);
