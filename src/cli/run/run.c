/* rtally run: runs a command with software devices, and reports what it did. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/command.h"
#include "cli/fabric.h"
#include "cli/interrupt.h"
#include "cli/message.h"
#include "cli/options.h"
#include "cli/run/capture.h"
#include "cli/run/check.h"
#include "cli/run/faults.h"
#include "cli/run/launch.h"
#include "cli/run/node.h"
#include "cli/run/report.h"

static const char help[] =
	"Usage: rtally run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"Runs a command, and its children, with software RDMA devices in place of any real ones.\n"
	"\n"
	"  --fabric DIR     the devices' shared folder (default: $RTALLY_FABRIC, or your own)\n"
	"  --devices N      how many devices, from 1 (the default) to 16\n"
	"  --profile NAME   the kernel to behave like: current (the default), odp-2019,\n"
	"                   no-counters or no-devx\n"
	"  --check          say why each request fails, refuse what an adapter would refuse,\n"
	"                   and fail if there is any such finding\n"
	"  --allow KIND     with --check: that kind of finding does not fail the run; repeatable\n"
	"  --memlock SIZE   let each process register only so much memory, such as 64K or 8M\n"
	"  --trace[=FILE]   a line for each command, work request, completion and event\n"
	"  --capture FILE   write the run's packets and frames as pcapng, for Wireshark\n"
	"  --report         when the command ends, print its traffic, errors, findings and flows\n"
	"  --report=FILE    write that as JSON; '-' is standard output\n"
	"  --expect COND    fail unless a condition on a counter holds at the end; repeatable\n"
	"  --fault FAULT    a fault for this run, in the words of 'rtally fault'; repeatable\n"
	"\n"
	"To speak RoCE v2 with other hosts or containers, on trusted networks only:\n"
	"  --address IP[,IP]...     this host's address for each device\n"
	"  --peers PREFIX[,...]     the addresses that it may exchange packets with\n"
	"  --udp-port N             instead of 4791, on all nodes\n"
	"  --no-udp-offload         send and receive each packet by itself\n"
	"\n"
	"The exit status is the command's, or 1 if it succeeds and --check or --expect fails.\n"
	"RTALLY_LOG=1 makes the devices say why they refuse a request.\n"
	"\n"
	"Examples:\n"
	"  rtally run -- ibv_devinfo\n"
	"  rtally run --check -- ./my-test\n"
	"  rtally run --devices 2 --report -- ./my-test\n"
	"  rtally run --address 127.0.0.2 --peers 127.0.0.3 -- rping -s\n"
	"  rtally run --fault 'drop --rate 1%' --expect 'faults_fired > 0' -- ./my-test\n"
	"  rtally run --check --expect 'failures == 0' --expect 'port_xmit_bytes > 0' -- "
	"./my-test\n";

enum {
	OPTION_DEVICES = OPTION_FIRST,
	OPTION_PROFILE,
	OPTION_REPORT,
	OPTION_EXPECT,
	OPTION_FAULT,
	OPTION_CAPTURE,
	OPTION_CHECK,
	OPTION_ALLOW,
	OPTION_MEMLOCK,
	OPTION_TRACE,
	OPTION_ADDRESS,
	OPTION_PEERS,
	OPTION_UDP_PORT,
	OPTION_NO_UDP_OFFLOAD,
};

struct job {
	struct nic_settings settings;
	struct node_settings node;
	struct run_options options;
	bool allows_some;
	const char *trace_path;
	uint32_t run;
	bool text_report;
	const char *json_path;
	FILE *json;
	struct report report;
	struct run_faults faults;
	struct run_capture capture;
};

static int take_check_option(struct job *job, int option)
{
	if (option == OPTION_ALLOW) {
		job->allows_some = true;
		return check_allow(&job->options, optarg);
	}
	if (option == OPTION_CHECK) {
		job->options.check = true;
	} else if (option == OPTION_MEMLOCK) {
		job->options.limits_memlock = true;
		job->options.memlock = option_size("--memlock", optarg);
	} else if (optarg && (!optarg[0] || !strcmp(optarg, "-"))) {
		return usage_error("--trace= needs the name of a file; --trace alone uses stderr");
	} else {
		job->options.trace = true;
		job->trace_path = optarg;
	}
	return EXIT_SUCCESS;
}

static int take_node_option(struct node_settings *node, int option)
{
	if (option == OPTION_ADDRESS)
		return node_add_addresses(node, optarg);
	if (option == OPTION_PEERS)
		return node_add_peers(node, optarg);
	if (option == OPTION_UDP_PORT)
		node->udp_port = option_number("--udp-port", optarg, 1, UINT16_MAX);
	else
		node->without_offloads = true;
	return EXIT_SUCCESS;
}

static int take_option(struct job *job, int option)
{
	struct report *report = &job->report;

	if (option >= OPTION_CHECK && option <= OPTION_TRACE)
		return take_check_option(job, option);
	if (option >= OPTION_ADDRESS && option <= OPTION_NO_UDP_OFFLOAD)
		return take_node_option(&job->node, option);
	if (option == OPTION_EXPECT)
		return expectation_parse(&report->expectations[report->expectation_count++],
					 optarg);
	if (option == OPTION_FAULT)
		return run_faults_add(&job->faults, optarg);
	if (option == OPTION_CAPTURE)
		return run_capture_name(&job->capture, optarg);
	if (option == OPTION_DEVICES)
		job->settings.devices = option_number("--devices", optarg, 1, NIC_MAX_DEVICES);
	else if (option == OPTION_PROFILE)
		job->settings.profile = optarg;
	else if (!optarg)
		job->text_report = true;
	else if (optarg[0])
		job->json_path = optarg;
	else
		return usage_error("--report= needs the name of a file");
	return EXIT_SUCCESS;
}

static int read_options(struct job *job, int argc, char **argv)
{
	static const struct option options[] = {
		{ "devices", required_argument, NULL, OPTION_DEVICES },
		{ "profile", required_argument, NULL, OPTION_PROFILE },
		{ "report", optional_argument, NULL, OPTION_REPORT },
		{ "expect", required_argument, NULL, OPTION_EXPECT },
		{ "fault", required_argument, NULL, OPTION_FAULT },
		{ "capture", required_argument, NULL, OPTION_CAPTURE },
		{ "check", no_argument, NULL, OPTION_CHECK },
		{ "allow", required_argument, NULL, OPTION_ALLOW },
		{ "memlock", required_argument, NULL, OPTION_MEMLOCK },
		{ "trace", optional_argument, NULL, OPTION_TRACE },
		{ "address", required_argument, NULL, OPTION_ADDRESS },
		{ "peers", required_argument, NULL, OPTION_PEERS },
		{ "udp-port", required_argument, NULL, OPTION_UDP_PORT },
		{ "no-udp-offload", no_argument, NULL, OPTION_NO_UDP_OFFLOAD },
		{ 0 },
	};
	int option;

	while ((option = next_option(argc, argv, "+", options)) != -1) {
		if (take_option(job, option))
			return EXIT_USAGE;
	}
	job->report.command = argv + optind;
	if (optind == argc)
		return usage_error("no command to run");
	if (!strcmp(argv[optind - 1], "--report") && !fnmatch("*.json", argv[optind], 0))
		return usage_error("a report's file follows an equals sign: --report=%s",
				   argv[optind]);
	if (job->allows_some && !job->options.check)
		return usage_error("--allow goes with --check");
	if (node_finish(&job->node, &job->settings))
		return EXIT_USAGE;
	return run_faults_parse(&job->faults);
}

static int fail_to_write(const struct job *job)
{
	return fail("cannot write the report to %s: %s", job->json_path, strerror(errno));
}

static bool needs_counts(const struct job *job)
{
	return job->text_report || job->json_path || job->report.expectation_count ||
	       job->options.check || job->options.trace;
}

static bool needs_record(const struct job *job)
{
	return needs_counts(job) || job->faults.count || job->options.limits_memlock ||
	       job->capture.path;
}

/* Whatever can be wrong with the options is found before the command starts. */
static int prepare(struct job *job)
{
	int status = open_fabric(job->settings);

	if (status)
		return status;
	if (job->trace_path && check_open_trace(&job->options, job->trace_path))
		return EXIT_FAILURE;
	/* Keeping counts is a change to the fabric, which a stopped process could hold up. */
	if (nic_begin_run(&job->options, needs_record(job) ? &job->run : NULL))
		return fail("%s", nic_error());
	status = job->report.expectation_count ? report_gather(&job->report, job->run) : 0;
	if (status)
		return status;
	if (run_faults_set(&job->faults, job->run))
		return EXIT_FAILURE;
	if (job->json_path) {
		job->json = strcmp(job->json_path, "-") == 0 ? stdout : fopen(job->json_path, "we");
		if (!job->json)
			return fail_to_write(job);
	}
	warn_if_unreachable(job->report.command[0]);
	return preload_nic() || run_capture_begin(&job->capture, job->run);
}

static void execute(struct report *report)
{
	uint64_t start = monotonic_time();

	report->wait_status = launch(report->command);
	report->seconds = (double)(monotonic_time() - start) / NANOSECONDS_PER_SECOND;
}

static int write_json(const struct job *job)
{
	struct stat file;

	if (job->json == stdout) {
		report_print_json(&job->report, stdout);
		return flush_output();
	}
	/* The command may have removed the file, or written to it. */
	if (!fstat(fileno(job->json), &file) && S_ISREG(file.st_mode) &&
	    !freopen(job->json_path, "we", job->json))
		return fail_to_write(job);
	report_print_json(&job->report, job->json);
	return ferror(job->json) | fclose(job->json) ? fail_to_write(job) : EXIT_SUCCESS;
}

static int conclude(struct job *job)
{
	struct report *report = &job->report;
	int status = EXIT_SUCCESS;

	if (!needs_counts(job))
		return EXIT_SUCCESS;
	if (report_gather(report, job->run))
		return EXIT_FAILURE;
	if (job->text_report)
		status |= report_print_text(report, stderr) || ferror(stderr);
	if (job->json)
		status |= write_json(job);
	for (size_t i = 0; i < report->expectation_count; i++) {
		if (!report->expectations[i].holds)
			status |= expectation_fail(&report->expectations[i]);
	}
	if (job->options.trace)
		status |= check_trace(report);
	if (job->options.check)
		status |= check_conclude(report);
	return status;
}

static int run(int argc, char **argv)
{
	struct job job = {
		.settings = { .reset_unused = true, .owns_nothing = true },
		.report.expectations = calloc(argc, sizeof(struct expectation)),
	};
	int status;

	if (!job.report.expectations)
		return fail("out of memory");
	status = read_options(&job, argc, argv);
	if (!status)
		status = prepare(&job);
	if (!status) {
		execute(&job.report);
		nic_end_connections(job.run);
		if (job.faults.count)
			run_faults_review(job.run);
		status = run_capture_end(&job.capture);
		status |= conclude(&job);
	}
	report_free_lists(&job.report);
	free(job.report.expectations);
	nic_close();
	return job.report.wait_status ? pass_on_status(job.report.wait_status) : status;
}

const struct command run_command = {
	.name = "run",
	.summary = "run a command with software RDMA devices",
	.help = help,
	.run = run,
};
