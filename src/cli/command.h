/* The commands: each is one file that defines its entry, and one row of the table in main.c. */
#pragma once

#include <stdlib.h>

#define EXIT_USAGE 2 /* beside EXIT_SUCCESS and EXIT_FAILURE */

struct command {
	const char *name;
	const char *summary; /* one line of `rtally --help` */
	const char *help;    /* all of `rtally NAME --help`: usage, options and examples */
	/* argv[0] is the command's name. Returns the exit status. */
	int (*run)(int argc, char **argv);
};

/* The command that is running, or NULL before one is chosen. */
extern const struct command *current_command;

extern const struct command bridge_command;
extern const struct command count_command;
extern const struct command devices_command;
extern const struct command fault_command;
extern const struct command replay_command;
extern const struct command run_command;
extern const struct command export_command;
extern const struct command stat_command;
extern const struct command top_command;
