/* A process that keeps the fabric busy until it is killed, and the accounts that outlive it. */
#pragma once

#include "support/traffic.h"

/* A kill can come between the two, so what really happened is one or the other. */
struct account {
	_Atomic uint64_t begun, done;
};

/* In memory that the supervisor and the victim share. */
struct ledger {
	struct contact supervisor, victim;
	_Atomic bool victim_is_ready, supervisor_is_ready;
	uint16_t udp_port; /* of its frames */
	unsigned int seed;
	struct account frames, additions;
};

/* The survivors' frames, which victims count and receive as well. */
#define STEADY_PORT 1000

/* Where in a buffer additions go, and the most that other requests move, after that. */
#define SUM_OFFSET 0
#define DATA_OFFSET 4096
#define LARGEST_TRANSFER 100000

void victim_run(void *ledger);

/* Adds 1 to the peer's sum, and returns what it was. */
uint64_t add_one(const struct endpoint *endpoint, const struct contact *peer);
