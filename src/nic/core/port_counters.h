/* A port's counters, by the names that sysfs and netlink give them. Every reading is fresh. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "nic/fabric/stats.h"

#define PORT_COUNTERS_MAX 64

/* For a counter whose event cannot happen on this NIC. */
#define STAT_NEVER STAT_COUNT

/* One of the counters that a driver describes. Its position in the driver's table is its index. */
struct hw_counter {
	const char *name;
	enum stat_id stat;
	bool optional; /* off until asked for, and never in sysfs or in a QP counter */
};

struct hw_counter_table {
	const struct hw_counter *counters;
	unsigned int count;
};

struct counter_values {
	unsigned int count;
	struct counter_value {
		const char *name;
		uint64_t value;
	} entries[PORT_COUNTERS_MAX];
};

static inline void counter_values_add(struct counter_values *values, const char *name,
				      uint64_t value)
{
	values->entries[values->count++] = (struct counter_value){ name, value };
}

/* The figures behind all of the readings below. */
void port_read_stats(unsigned int device, struct stats *stats);

/* The files of counters/: those that InfiniBand defines for every port. */
void port_read_counters(unsigned int device, struct counter_values *values);

/* The files of hw_counters/, except `lifespan`. */
void port_read_hw_counters(unsigned int device, struct counter_values *values);

/* The same, with the optional counters that are on. */
void port_read_enabled_counters(unsigned int device, struct counter_values *values);

/* `wanted` has a bit for each index. The other optional counters go off. Needs the lock. */
int port_enable_optional_counters(unsigned int device, uint64_t wanted);

/* Gives `stats` the names and units of counters/. */
void name_port_counters(const struct stats *stats, struct counter_values *values);

/* Gives `stats` the driver's names and order. `optional` has a bit for each index to include. */
void name_hw_counters(unsigned int device, const struct stats *stats, uint64_t optional,
		      struct counter_values *values);
