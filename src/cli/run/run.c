/* rtally run: runs a command with software devices. */
#include <limits.h>
#include <stdbool.h>

#include "cli/command.h"
#include "cli/message.h"
#include "cli/options.h"
#include "cli/run/launch.h"
#include "nic/control.h"

enum {
	OPTION_DEVICES = OPTION_FIRST,
	OPTION_PROFILE
};

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "devices", required_argument, NULL, OPTION_DEVICES },
		{ "profile", required_argument, NULL, OPTION_PROFILE },
		{ 0 },
	};
	struct nic_settings settings = { .reset_unused = true };
	uint32_t id;
	int option, status;

	while ((option = next_option(argc, argv, "+", options)) != -1) {
		if (option == OPTION_DEVICES)
			settings.devices = option_number("--devices", optarg, 1, UINT_MAX);
		else
			settings.profile = optarg;
	}
	if (optind == argc)
		return usage_error("no command to run");
	settings.folder = fabric_option;
	if (nic_open(&settings) || nic_begin_run(&id))
		return fail("%s", nic_error());
	if (preload_nic())
		return EXIT_FAILURE;
	warn_if_unreachable(argv[optind]);
	status = launch(argv + optind);
	nic_close();
	return pass_on_status(status);
}

const struct command run_command = {
	.name = "run",
	.summary = "run a command with software RDMA devices",
	.help = "Usage: rtally run [--fabric DIR] [--devices N] [--profile P] -- COMMAND...\n",
	.run = run,
};
