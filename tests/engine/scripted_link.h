/* One direction of a network that cuts runs into packets, and drops, repeats and delays each. */
#pragma once

#include "nic/engine/link/link.h"

#define SCRIPTED_MAX_RUN 8192

/* Chances are in percent. Packets with different delays overtake each other. */
struct link_script {
	unsigned int drop, repeat, delay;
	unsigned int full; /* that there is no room for a moment */
	uint64_t longest_delay;
	unsigned int longest_burst; /* unless 0, a run loses the packets after that many */
};

struct scripted_link {
	struct link link;
	struct scripted_link *reverse;
	struct link_script script;
	uint64_t *random;
	struct list packets; /* by time of arrival */
	struct list waiters;
	bool is_full;
	uint32_t read_offset;
	uint64_t dropped, repeated, overtaken;
	uint8_t payload[SCRIPTED_MAX_RUN];
};

void scripted_link_init(struct scripted_link *link, struct scripted_link *reverse,
			const struct link_script *script, uint64_t *random);
void scripted_link_clear(struct scripted_link *link);

/* Hands the packets whose time has come to the engine at the other end. */
void scripted_link_deliver(struct scripted_link *link);
