/* Lists of rules over the IPv4 5-tuple, for which traffic is then made. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum dimension {
	SRC_IP,
	DST_IP,
	SRC_PORT,
	DST_PORT,
	PROTOCOL,
	DIMENSIONS,
};

/* Addresses span a prefix. Ports are narrowed only for TCP and UDP. */
struct box {
	struct {
		uint32_t first, last;
	} spans[DIMENSIONS];
	const char *name;
	uint16_t frame_size; /* 0: the smallest */
};

struct workload {
	struct box *boxes;
	size_t count;
	bool is_disjoint;
};

/* Ends the process if the description is bad. */
struct workload workload_make(const char *description);

/* The same numbers on every machine. */
uint32_t random_between(uint32_t first, uint32_t last);

void *allocate(size_t count, size_t size);
