/*
 * Links: how one member sends to another (or to itself). Requests and responses have a ring
 * each, and responses are always accepted, so two members that flood each other cannot deadlock.
 * A link lasts until both its ends are gone: what was sent outlives its sender.
 */
#pragma once

#include "nic/fabric/member.h"
#include "nic/fabric/ring.h"
#include "nic/util/clock.h"

#define LINK_SIZE_COUNT 3
#define LINK_SMALLEST (LINK_SIZE_COUNT - 1)
#define LINK_RETRY_INTERVAL (2 * MILLISECOND)

/* The memory for rings. When it runs short, members close their idle links of the smallest size. */
struct link_pool {
	uint32_t budget;
	uint32_t used[LINK_SIZE_COUNT];
	uint64_t short_since; /* 0 if the last link that was asked for was made */
	uint64_t last_recall;
};

struct link {
	struct ring requests, responses;
	_Alignas(CACHE_LINE) _Atomic bool broken; /* one end is gone */
	uint8_t size_class;
};

struct link_end {
	struct resource resource; /* of device 0 */
	fabric_ref link;
	uint32_t peer_generation;
	uint16_t peer;
	bool is_sender;
	bool noticed; /* by its owner; the receiving end is made by the sender */
};

/*
 * Makes a link from this member to `peer` and gives this end. Needs the lock, and commits.
 * EAGAIN: room is being made. ENOSPC: none can be, or none has been for seconds.
 */
int link_open(struct member *peer, struct link_end **end);

void link_release_end(struct resource *resource);
