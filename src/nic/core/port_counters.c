#include "nic/core/port_counters.h"

#include "nic/util/macros.h"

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

static void add_value(struct counter_values *values, const char *name, uint64_t value)
{
	values->entries[values->count++] = (struct counter_value){ name, value };
}

void port_read_counters(unsigned int device, struct counter_values *values)
{
	struct stats stats;
	const uint64_t *of = stats.values;

	stats_of_device(device, &stats);
	values->count = 0;
	add_value(values, "port_xmit_data", of[STAT_XMIT_BYTES] / OCTETS_PER_DATA_UNIT);
	add_value(values, "port_rcv_data", of[STAT_RCV_BYTES] / OCTETS_PER_DATA_UNIT);
	add_value(values, "port_xmit_packets",
		  of[STAT_UNICAST_XMIT_PACKETS] + of[STAT_MULTICAST_XMIT_PACKETS]);
	add_value(values, "port_rcv_packets",
		  of[STAT_UNICAST_RCV_PACKETS] + of[STAT_MULTICAST_RCV_PACKETS]);
	add_value(values, "unicast_xmit_packets", of[STAT_UNICAST_XMIT_PACKETS]);
	add_value(values, "unicast_rcv_packets", of[STAT_UNICAST_RCV_PACKETS]);
	add_value(values, "multicast_xmit_packets", of[STAT_MULTICAST_XMIT_PACKETS]);
	add_value(values, "multicast_rcv_packets", of[STAT_MULTICAST_RCV_PACKETS]);
	add_value(values, "link_downed", MIN(of[STAT_LINK_DOWNED], LINK_DOWNED_LIMIT));
	for (size_t i = 0; i < ARRAY_SIZE(silent_counters); i++)
		add_value(values, silent_counters[i], 0);
}

void port_read_hw_counters(unsigned int device, struct counter_values *values)
{
	struct stats stats;

	stats_of_device(device, &stats);
	values->count = 0;
	for (unsigned int i = 0; i < driver_hw_counter_count; i++) {
		const struct hw_counter *counter = &driver_hw_counters[i];

		if (!counter->optional)
			add_value(values, counter->name,
				  counter->stat == STAT_NEVER ? 0 : stats.values[counter->stat]);
	}
}
