/* Where a QP stands in its conversation, as sender and as receiver. */
#pragma once

#include "nic/engine/engine.h"
#include "nic/engine/queues.h"
#include "nic/engine/wire.h"

#define MAX_RD_ATOMIC 16

/* A place in the send queue: a request, and how far into it. */
struct send_cursor {
	uint16_t position;
	uint32_t offset;
	uint32_t psn;
};

struct requester {
	struct send_cursor oldest; /* the first that is not complete */
	struct send_cursor next;   /* the first that is not sent */
};

struct responder {
	uint32_t expected_psn;
};
