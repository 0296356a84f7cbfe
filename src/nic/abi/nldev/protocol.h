/*
 * The kernel's side of a netlink socket: answers, dumps and acknowledgements. A dump makes its next
 * page when the last is received, so no write ever has to wait.
 */
#pragma once

#include <pthread.h>

#include "nic/abi/nldev/commands.h"
#include "nic/util/private_fd.h"

struct nldev_socket {
	pthread_mutex_t lock;
	struct private_fd kernel_end;
	uint32_t port_id;      /* 0 until bound */
	uint32_t options;      /* by number, those that are on */
	bool lost_replies;     /* the program left too many unread */
	struct nlmsghdr *dump; /* a copy of the request that is being answered */
	struct dump_cursor cursor;
	uint32_t largest_offer; /* of room to receive into */
	struct reply reply;
};

static inline bool has_option(const struct nldev_socket *socket, int name)
{
	return socket->options >> name & 1;
}

/* Both need the socket's lock. */
void nldev_serve(struct nldev_socket *socket, char *datagram, size_t size);
void nldev_continue_dump(struct nldev_socket *socket);
