/* rtally export: statistics as Prometheus metrics, over HTTP or once. */
#include "cli/export/export.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/message.h"
#include "lib/array.h"

#define DEFAULT_ADDRESS "127.0.0.1:9879"
#define DEFAULT_MAX_SERIES 1000

struct export_options {
	const char *address;
	const char *rule_file;
	unsigned int tally_flags;
	enum region_grouping grouping;
	bool once;
};

static enum region_grouping parse_grouping(const char *word)
{
	static const char *const words[] = {
		[REGIONS_BY_PROCESS] = "process",
		[REGIONS_BY_DEVICE] = "device",
		[REGIONS_BY_REGION] = "region",
		[REGIONS_NONE] = "none",
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcmp(words[i], word))
			return i;
	}
	exit(usage_error("--regions takes process, device, region or none, not '%s'", word));
}

static int parse_options(int argc, char **argv, struct exporter *exporter,
			 struct export_options *options)
{
	enum {
		FIRST_MATCH = OPTION_AFTER_SOURCE,
		LISTEN,
		MAX_SERIES,
		ONCE,
		REGIONS
	};
	static const struct option table[] = {
		SOURCE_OPTIONS,
		{ "rules", required_argument, NULL, 'f' },
		{ "first-match", no_argument, NULL, FIRST_MATCH },
		{ "listen", required_argument, NULL, LISTEN },
		{ "max-series", required_argument, NULL, MAX_SERIES },
		{ "once", no_argument, NULL, ONCE },
		{ "regions", required_argument, NULL, REGIONS },
		{ 0 },
	};

	for (int option; (option = next_option(argc, argv, "d:f:", table)) != -1;) {
		if (option == 'f' && options->rule_file)
			return usage_error("-f can be given only once");
		if (option == 'f')
			options->rule_file = optarg;
		else if (option == FIRST_MATCH)
			options->tally_flags = RTALLY_FIRST_MATCH;
		else if (option == LISTEN)
			options->address = optarg;
		else if (option == MAX_SERIES)
			exporter->max_series = option_number("--max-series", optarg, 0, 1000000);
		else if (option == ONCE)
			options->once = true;
		else if (option == REGIONS)
			options->grouping = parse_grouping(optarg);
		else
			source_option(&exporter->source, option, optarg);
	}
	expect_no_operands(argc, argv);
	if (options->once && options->address)
		return usage_error("--once and --listen exclude each other");
	if (options->rule_file && exporter->source.sysfs)
		return usage_error("--sysfs opens no device, so -f has nothing to count on");
	if (options->tally_flags && !options->rule_file)
		return usage_error("--first-match needs -f");
	return EXIT_SUCCESS;
}

/* Half of the descriptors that are left over from clients, devices and the like. */
static unsigned int files_to_keep_open(void)
{
	const rlim_t reserved = 256, most = 2048;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur < reserved)
		return 0;
	return MIN((limit.rlim_cur - reserved) / 2, most);
}

static int prepare(struct exporter *exporter, const struct export_options *options)
{
	int status = source_open(&exporter->source);

	if (status)
		return status;
	if (rtally_reader_keep_open(exporter->source.reader,
				    options->once ? 0 : files_to_keep_open()))
		return fail("%s", rtally_error());
	if (!exporter->source.sysfs && options->grouping != REGIONS_NONE) {
		exporter->regions = region_totals_create(options->grouping, exporter->max_series);
		if (!exporter->regions)
			return fail("out of memory");
	}
	if (!options->rule_file)
		return EXIT_SUCCESS;
	if (options->once)
		warning("flows count only while the exporter runs, which --once cuts short");
	return flow_tallies_start(&exporter->source, options->rule_file, options->tally_flags,
				  &exporter->flows);
}

static int print_once(struct exporter *exporter)
{
	size_t size;
	char *text = scrape(exporter, &size);

	if (!text)
		return fail("out of memory");
	fwrite(text, 1, size, stdout);
	free(text);
	return exporter->is_incomplete ? fail("the metrics are incomplete") : EXIT_SUCCESS;
}

static int run_export(int argc, char **argv)
{
	struct exporter exporter = { .max_series = DEFAULT_MAX_SERIES };
	struct export_options options = { 0 };
	int status = parse_options(argc, argv, &exporter, &options);
	int listener = -1;

	if (!status && !options.once)
		status = listen_on(options.address ? options.address : DEFAULT_ADDRESS, &listener);
	if (!status)
		status = prepare(&exporter, &options);
	if (!status)
		status = options.once ? print_once(&exporter) : serve(&exporter, listener);
	if (listener >= 0)
		close(listener);
	flow_tallies_stop(exporter.flows);
	region_totals_destroy(exporter.regions);
	source_close(&exporter.source);
	return status;
}

const struct command export_command = {
	.name = "export",
	.summary = "serve the counters to Prometheus",
	.help = "Usage: rtally export [--listen ADDR:PORT | --once] [OPTION]...\n"
		"Serves the counters of ports, QP sets, memory regions and flows at /metrics.\n"
		"\n"
		"      --listen A:P     where to listen (" DEFAULT_ADDRESS
		"; 0.0.0.0:P is every address)\n"
		"      --once           print the metrics and end, for a textfile "
		"collector\n" SOURCE_HELP
		"  -f, --rules FILE     count the packets that match this file's rules\n"
		"      --first-match    count a packet once, for the earliest rule\n"
		"      --regions BY     sum regions by process (default), device or region; or "
		"none\n"
		"      --max-series N   at most N QP sets, and N sums of regions (1000)\n"
		"\n"
		"Examples:\n"
		"  rtally export --listen 0.0.0.0:9879 -f /etc/rtally/rules\n"
		"  rtally export --once > rdma.prom.new && mv rdma.prom.new rdma.prom\n",
	.run = run_export,
};
