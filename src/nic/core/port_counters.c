#include "nic/core/port_counters.h"

#include <errno.h>

#include "nic/core/device.h"
#include "nic/fabric/layout.h"
#include "nic/util/log.h"

#define OCTETS_PER_DATA_UNIT 4
#define LINK_DOWNED_LIMIT UINT8_MAX

static const char *const silent_counters[] = {
	"port_xmit_wait",
	"symbol_error",
	"port_rcv_errors",
	"port_rcv_remote_physical_errors",
	"port_rcv_switch_relay_errors",
	"port_xmit_discards",
	"VL15_dropped",
	"link_error_recovery",
	"port_xmit_constraint_errors",
	"port_rcv_constraint_errors",
	"local_link_integrity_errors",
	"excessive_buffer_overrun_errors",
};

void name_port_counters(const struct stats *stats, struct counter_values *values)
{
	const uint64_t *of = stats->values;

	values->count = 0;
	counter_values_add(values, "port_xmit_data", of[STAT_XMIT_BYTES] / OCTETS_PER_DATA_UNIT);
	counter_values_add(values, "port_rcv_data", of[STAT_RCV_BYTES] / OCTETS_PER_DATA_UNIT);
	counter_values_add(values, "port_xmit_packets",
			   of[STAT_UNICAST_XMIT_PACKETS] + of[STAT_MULTICAST_XMIT_PACKETS]);
	counter_values_add(values, "port_rcv_packets",
			   of[STAT_UNICAST_RCV_PACKETS] + of[STAT_MULTICAST_RCV_PACKETS]);
	counter_values_add(values, "unicast_xmit_packets", of[STAT_UNICAST_XMIT_PACKETS]);
	counter_values_add(values, "unicast_rcv_packets", of[STAT_UNICAST_RCV_PACKETS]);
	counter_values_add(values, "multicast_xmit_packets", of[STAT_MULTICAST_XMIT_PACKETS]);
	counter_values_add(values, "multicast_rcv_packets", of[STAT_MULTICAST_RCV_PACKETS]);
	counter_values_add(values, "link_downed", MIN(of[STAT_LINK_DOWNED], LINK_DOWNED_LIMIT));
	for (size_t i = 0; i < ARRAY_SIZE(silent_counters); i++)
		counter_values_add(values, silent_counters[i], 0);
}

void port_read_stats(unsigned int device, struct stats *stats)
{
	stats_of_device(device, stats);
}

void port_read_counters(unsigned int device, struct counter_values *values)
{
	struct stats stats;

	port_read_stats(device, &stats);
	name_port_counters(&stats, values);
}

static const struct hw_counter_table *table_of(unsigned int device)
{
	return driver_ops_of(&fabric->devices[device])->hw_counters;
}

void name_hw_counters(unsigned int device, const struct stats *stats, uint64_t optional,
		      struct counter_values *values)
{
	const struct hw_counter_table *table = table_of(device);

	values->count = 0;
	for (unsigned int i = 0; i < table->count; i++) {
		const struct hw_counter *counter = &table->counters[i];
		uint64_t value = counter->stat == STAT_NEVER ? 0 : stats->values[counter->stat];

		if (!counter->optional || (optional >> i & 1))
			counter_values_add(values, counter->name, value);
	}
}

static void read_hw_counters(unsigned int device, uint64_t optional, struct counter_values *values)
{
	struct stats stats;

	port_read_stats(device, &stats);
	name_hw_counters(device, &stats, optional, values);
}

void port_read_hw_counters(unsigned int device, struct counter_values *values)
{
	read_hw_counters(device, 0, values);
}

void port_read_enabled_counters(unsigned int device, struct counter_values *values)
{
	read_hw_counters(device, fabric->devices[device].counting.optional_enabled, values);
}

int port_enable_optional_counters(unsigned int device, uint64_t wanted)
{
	const struct hw_counter_table *table = table_of(device);

	for (uint64_t left = wanted; left; left &= left - 1) {
		unsigned int index = __builtin_ctzll(left);

		if (index >= table->count || !table->counters[index].optional)
			return nic_refuse(EINVAL, "counter %u is not an optional one", index);
	}
	FABRIC_SET(fabric->devices[device].counting.optional_enabled, wanted);
	return 0;
}
