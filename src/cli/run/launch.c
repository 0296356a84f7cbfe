/* Runs the command, and stands in for it towards whoever started rtally. */
#include "cli/run/launch.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/message.h"

/* As in a shell. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

/* What the command is to start with, which is what rtally started with. */
struct inheritance {
	sigset_t mask;
	struct sigaction on_child;
	pid_t parent;
};

static void __attribute__((noreturn)) become(char **command, const struct inheritance *inheritance)
{
	int error;

	/* SIGKILL is the one signal that cannot be passed on by hand. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != inheritance->parent)
		_exit(EXIT_FAILURE);
	sigaction(SIGCHLD, &inheritance->on_child, NULL);
	sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
	execvp(command[0], command);
	error = errno;
	fail("cannot run '%s': %s", command[0], strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static bool reached_command_too(const siginfo_t *signal, pid_t child)
{
	if (signal->si_code == SI_KERNEL)
		return signal->si_signo == SIGINT || signal->si_signo == SIGQUIT ||
		       signal->si_signo == SIGWINCH; /* from the terminal */
	return signal->si_pid == child;
}

static int supervise(pid_t child, const sigset_t *signals)
{
	siginfo_t signal;
	int status;

	while (waitpid(child, &status, WNOHANG) != child) {
		if (sigwaitinfo(signals, &signal) > 0 && signal.si_signo != SIGCHLD &&
		    !reached_command_too(&signal, child))
			kill(child, signal.si_signo);
	}
	return status;
}

/* The signals stay blocked afterwards, so that a second Ctrl-C does not cost the report. */
int launch(char **command)
{
	struct inheritance inheritance = { .parent = getpid() };
	sigset_t signals;
	pid_t child;

	/* Job control must stop rtally along with the command. */
	sigfillset(&signals);
	sigdelset(&signals, SIGTSTP);
	sigdelset(&signals, SIGTTIN);
	sigdelset(&signals, SIGTTOU);
	sigprocmask(SIG_BLOCK, &signals, &inheritance.mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inheritance.on_child);

	child = fork();
	if (child == 0)
		become(command, &inheritance);
	if (child < 0)
		return W_EXITCODE(fail("cannot start '%s': %s", command[0], strerror(errno)), 0);
	return supervise(child, &signals);
}

int pass_on_status(int wait_status)
{
	int number = WTERMSIG(wait_status);
	sigset_t fatal;

	if (WIFEXITED(wait_status))
		return WEXITSTATUS(wait_status);
	/* A core dump of rtally would replace the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	sigemptyset(&fatal);
	sigaddset(&fatal, number);
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(number);
	return EXIT_SIGNAL_BASE + number;
}
