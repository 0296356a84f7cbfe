/* Flows: what a process has asked a device to do with matching frames. Calls need the lock. */
#pragma once

#include "nic/fabric/counter.h"
#include "nic/fabric/flow_entry.h"

#define MAX_FLOWS PAGED_ARRAY_LIMIT

/* Which frames sent by its own context a flow sees. */
enum self_loopback {
	SELF_LOOPBACK_UNICAST = 1 << 0,
	SELF_LOOPBACK_MULTICAST = 1 << 1,
};

enum flow_delivery {
	DELIVER_NEVER,
	DELIVER_UNLESS_RESET, /* the QP's record tells */
	DELIVER_ALWAYS,
};

struct flow_target {
	uint32_t number; /* of a QP, or of the tapped device */
	fabric_ref qp;	 /* its record */
	uint32_t context_id;
	uint8_t delivery;      /* enum flow_delivery */
	uint8_t self_loopback; /* enum self_loopback */
};

/* A flow as its owner gave it. It is followed by its match specs, as verbs lays them out. */
struct flow_description {
	uint32_t tag;
	uint16_t specs_size;
	uint8_t spec_count;
	uint8_t type; /* enum ibv_flow_attr_type */
	uint8_t priority;
	uint8_t flags; /* enum ibv_flow_flags */
	bool tagged : 1;
	bool drops : 1;
	bool unlisted : 1; /* a tap, or the second half of a default flow */
};

static inline size_t flow_description_size(const struct flow_description *description)
{
	return sizeof(*description) + description->specs_size;
}

struct flow_record {
	struct resource resource;
	struct fabric_node node; /* among its entry's flows */
	fabric_ref entry;
	fabric_ref counter;
	struct flow_target target;
	struct flow_description description;
};

struct flow_request {
	unsigned int device;
	const struct flow_match *match;
	const struct flow_description *description;
	struct flow_target target;
	struct counter_record *counter; /* or NULL */
};

/* EEXIST: the same match is there with another fate. ENOSPC: the device is full. Or ENOMEM. */
int flow_add(const struct flow_request *request, struct flow_record **added);

void flow_release(struct resource *resource);
