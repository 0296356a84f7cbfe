/* Chooses the command and runs it. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rtally.h>

#include "cli/command.h"
#include "cli/message.h"

static const struct command *const commands[] = {
	/* In the order of --help. */
	&count_command, &devices_command, &run_command, &replay_command, &bridge_command,
	&fault_command, &stat_command,	  &top_command, &export_command, NULL
};

const struct command *current_command;

static void print_help(FILE *out)
{
	fputs("Usage: rtally COMMAND [OPTION]...\n"
	      "Counts flows and shows statistics on RDMA devices, real or software.\n"
	      "\n"
	      "Commands:\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
	fputs("\n"
	      "Examples:\n"
	      "  rtally count -r traffic.pcap 'roce: udp4 dst-port 4791' 'tcp4 dst-port 443'\n"
	      "  rtally run -- ibv_devinfo\n"
	      "\n"
	      "'rtally COMMAND --help' describes a command; 'rtally --version' gives the "
	      "version.\n",
	      out);
}

static int choose_command(const char *name)
{
	for (const struct command *const *command = commands; *command; command++) {
		if (strcmp((*command)->name, name) == 0) {
			current_command = *command;
			return EXIT_SUCCESS;
		}
	}
	return usage_error("unknown %s '%s'", name[0] == '-' ? "option" : "command", name);
}

static int help(const char *name)
{
	if (!name)
		print_help(stdout);
	else if (choose_command(name) == EXIT_SUCCESS)
		fputs(current_command->help, stdout);
	else
		return EXIT_USAGE;
	return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 1) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help"))
		return help(argv[1]);
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V")) {
		printf("rtally %s\n", rtally_version());
		return EXIT_SUCCESS;
	}
	if (choose_command(argv[0]) != EXIT_SUCCESS)
		return EXIT_USAGE;
	return current_command->run(argc, argv);
}

static void on_failed_write(int signal)
{
	(void)signal;
}

/* The write fails instead. A handler, unlike SIG_IGN, is not passed on to programs we start. */
static void survive(int signal)
{
	struct sigaction action = { .sa_handler = on_failed_write, .sa_flags = SA_RESTART };
	struct sigaction old;

	if (sigaction(signal, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
		sigaction(signal, &action, NULL);
}

/* Or the next file to be opened would take a closed one's place, and be sent our output. */
static void plug_closed_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

int main(int argc, char **argv)
{
	plug_closed_descriptors();
	survive(SIGPIPE);
	survive(SIGXFSZ);

	int status = dispatch(argc - 1, argv + 1);
	int output_status = flush_output();

	return status != EXIT_SUCCESS ? status : output_status;
}
