/* Counts a file's rules on each device for as long as the exporter runs. */
#include "cli/export/export.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "cli/command.h"
#include "cli/message.h"
#include "cli/rules.h"

struct counted_port {
	char device[NAME_MAX + 1];
	struct ibv_context *context;
	struct rtally_tally *tally;
};

struct flow_tallies {
	struct rtally_rules *rules;
	size_t *by_name; /* the rules' indexes, so that those of one name are neighbours */
	struct rtally_count *counts;	  /* of one device, for each rule */
	struct rtally_count *port_counts; /* of one of its ports */
	struct counted_port *ports;	  /* those of one device are neighbours */
	size_t port_count;
};

static int compare_rule_names(const void *a, const void *b, void *rules)
{
	return strcmp(rtally_rules_name(rules, *(const size_t *)a),
		      rtally_rules_name(rules, *(const size_t *)b));
}

static int compare_rules(const void *a, const void *b, void *rules)
{
	int order = compare_rule_names(a, b, rules);

	return order ? order
		     : strcmp(rtally_rules_text(rules, *(const size_t *)a),
			      rtally_rules_text(rules, *(const size_t *)b));
}

static int load_rules(struct flow_tallies *tallies, const char *path)
{
	int status = rtally_rules_create(&tallies->rules) ? fail("%s", rtally_error())
							  : load_rule_file(tallies->rules, path);
	size_t count;

	if (status)
		return status;
	count = rtally_rules_count(tallies->rules);
	tallies->by_name = calloc(count, sizeof(*tallies->by_name));
	tallies->counts = calloc(count, sizeof(*tallies->counts));
	tallies->port_counts = calloc(count, sizeof(*tallies->port_counts));
	if (!tallies->by_name || !tallies->counts || !tallies->port_counts)
		return fail("out of memory");
	for (size_t i = 0; i < count; i++)
		tallies->by_name[i] = i;
	qsort_r(tallies->by_name, count, sizeof(size_t), compare_rules, tallies->rules);
	return EXIT_SUCCESS;
}

static int leave_out(const struct rtally_record *port, const char *reason)
{
	warning("%s port %" PRIu64 " is left out of the flow metrics: %s", device_of(port),
		number_of(port, RTALLY_NUMBER_PORT), reason);
	return EXIT_SUCCESS;
}

/* Fleets are mixed: a port that cannot count flows is passed over. Other failures are fatal. */
static int start_port(struct flow_tallies *tallies, const struct rtally_record *record,
		      unsigned int flags)
{
	struct counted_port *port = &tallies->ports[tallies->port_count];
	const char *link = rtally_record_text(record, RTALLY_TEXT_LINK_LAYER);
	int err;

	if (link && strcmp(link, "Ethernet") != 0)
		return leave_out(record, "it is not Ethernet, which flow rules need");
	err = rtally_device_open(device_of(record), &port->context);
	if (err == ENODEV)
		return leave_out(record, "libibverbs has no provider for it");
	if (!err) {
		err = rtally_tally_start(port->context, number_of(record, RTALLY_NUMBER_PORT),
					 tallies->rules, flags, &port->tally);
		if (err)
			rtally_device_close(port->context);
	}
	if (!err) {
		snprintf(port->device, sizeof(port->device), "%s", device_of(record));
		tallies->port_count++;
		return EXIT_SUCCESS;
	}
	if (err == ERANGE && !(flags & RTALLY_FIRST_MATCH))
		return fail("%s: %s\nLet fewer rules overlap, or try --first-match.",
			    device_of(record), rtally_error());
	if (err != ENOTSUP)
		return fail("%s: %s", device_of(record), rtally_error());
	return leave_out(record, rtally_error());
}

static int start_ports(struct flow_tallies *tallies, const struct rtally_snapshot *snapshot,
		       unsigned int flags)
{
	size_t count = rtally_snapshot_count(snapshot, RTALLY_KIND_PORT);

	tallies->ports = calloc(count + 1, sizeof(*tallies->ports));
	if (!tallies->ports)
		return fail("out of memory");
	for (size_t i = 0; i < count; i++) {
		if (start_port(tallies, rtally_snapshot_record(snapshot, RTALLY_KIND_PORT, i),
			       flags))
			return EXIT_FAILURE;
	}
	return tallies->port_count ? EXIT_SUCCESS : fail("no device can count flows");
}

int flow_tallies_start(struct source *source, const char *rule_file, unsigned int flags,
		       struct flow_tallies **tallies)
{
	struct rtally_snapshot *snapshot = NULL;
	int status;

	*tallies = calloc(1, sizeof(**tallies));
	if (!*tallies)
		return fail("out of memory");
	status = load_rules(*tallies, rule_file);
	if (!status)
		status = source_read(source, RTALLY_KIND_PORT, &snapshot);
	if (!status)
		status = start_ports(*tallies, snapshot, flags);
	if (!status)
		warn_of_caveats((*tallies)->rules,
				CAVEATS_ANYWHERE | RTALLY_CAVEAT_ROCE |
					(source->on_fabric ? CAVEATS_IN_SOFTWARE : 0));
	rtally_snapshot_destroy(snapshot);
	return status;
}

void flow_tallies_stop(struct flow_tallies *tallies)
{
	if (!tallies)
		return;
	for (size_t i = 0; i < tallies->port_count; i++) {
		rtally_tally_stop(tallies->ports[i].tally);
		rtally_device_close(tallies->ports[i].context);
	}
	if (tallies->rules)
		rtally_rules_destroy(tallies->rules);
	free(tallies->ports);
	free(tallies->port_counts);
	free(tallies->counts);
	free(tallies->by_name);
	free(tallies);
}

static int add_counts(struct flow_tallies *tallies, const struct counted_port *port)
{
	int err = rtally_tally_read_all(port->tally, tallies->port_counts);

	for (size_t i = 0; !err && i < rtally_rules_count(tallies->rules); i++) {
		tallies->counts[i].packets += tallies->port_counts[i].packets;
		tallies->counts[i].bytes += tallies->port_counts[i].bytes;
	}
	return err;
}

/* Rules that share a name share a series. A line that is repeated adds nothing to it. */
static void export_counts(const struct flow_tallies *tallies, const char *device,
			  struct metrics *metrics)
{
	size_t count = rtally_rules_count(tallies->rules);
	const size_t *order = tallies->by_name;
	struct rtally_count sum = { 0 }, last = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct label labels[] = {
			{ "device", .text = device },
			{ "rule", .text = rtally_rules_name(tallies->rules, order[i]) },
			{ 0 },
		};
		const struct rtally_count *own = &tallies->counts[order[i]];

		/* With --first-match only one of the copies counts. */
		last.packets = MAX(last.packets, own->packets);
		last.bytes = MAX(last.bytes, own->bytes);
		if (i + 1 < count && !compare_rules(&order[i], &order[i + 1], tallies->rules))
			continue;
		sum.packets += last.packets;
		sum.bytes += last.bytes;
		last = (struct rtally_count){ 0 };
		if (i + 1 < count && !compare_rule_names(&order[i], &order[i + 1], tallies->rules))
			continue;
		metrics_set_labels(metrics, labels);
		metrics_add(metrics, "rdma_flow_packets_total",
			    "Received packets that matched a rule.", "%" PRIu64, sum.packets);
		metrics_add(metrics, "rdma_flow_bytes_total",
			    "The bytes of received packets that matched a rule.", "%" PRIu64,
			    sum.bytes);
		sum = (struct rtally_count){ 0 };
	}
}

size_t flow_tallies_export(struct flow_tallies *tallies, struct source *source,
			   struct metrics *metrics)
{
	const struct counted_port *port = tallies->ports, *end = port + tallies->port_count;
	size_t failures = 0;

	while (port < end) {
		const char *device = port->device;
		char problem[512];
		int err = 0;

		memset(tallies->counts, 0,
		       rtally_rules_count(tallies->rules) * sizeof(*tallies->counts));
		for (; port < end && !strcmp(port->device, device); port++)
			err = err ? err : add_counts(tallies, port);
		if (!err) {
			export_counts(tallies, device, metrics);
			continue;
		}
		snprintf(problem, sizeof(problem), "%s: %s", device, rtally_error());
		source_warn_once(source, problem);
		failures++;
	}
	return failures;
}
