/*
 * Links: how one member sends to another (or to itself). Requests and responses have a ring
 * each, and responses are always accepted, so two members that flood each other cannot deadlock.
 * A link lasts until both its ends are gone: what was sent outlives its sender.
 */
#pragma once

#include "nic/fabric/member.h"
#include "nic/fabric/ring.h"

struct link {
	struct ring requests, responses;
	_Alignas(CACHE_LINE) _Atomic bool broken; /* one end is gone */
};

struct link_end {
	struct resource resource; /* of device 0 */
	fabric_ref link;
	uint32_t peer_generation;
	uint16_t peer;
	bool is_sender;
	bool noticed; /* by its owner; the receiving end is made by the sender */
};

/* Makes a link from this member to `peer` and returns this end, or NULL. Needs the lock. */
struct link_end *link_open(struct member *peer);

void link_release_end(struct resource *resource);
