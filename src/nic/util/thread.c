/* The NIC's threads, which neither take the program's signals nor keep it alive. */
#include "nic/util/thread.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "nic/util/clock.h"
#include "nic/util/sys.h"

#define WATCH_INTERVAL (50 * MILLISECOND)
/* In /proc/self/stat, counted from the one after the command's name. */
#define THREAD_COUNT_FIELD 18

struct task {
	void *(*body)(void *);
	void *argument;
};

/* A thread counts itself, so their difference is never more than the kernel would say. */
static _Atomic unsigned int begun, ended;
static atomic_bool ever_started, main_has_ended, watching;
static pthread_key_t main_mark;

static void *run(void *copy)
{
	struct task task = *(struct task *)copy;
	void *result;

	free(copy);
	begun++;
	result = task.body(task.argument);
	ended++;
	return result;
}

static int create(pthread_t *thread, const char *name, struct task task)
{
	struct task *copy = malloc(sizeof(*copy));
	sigset_t blocked, previous;
	int error;

	if (!copy)
		return ENOMEM;
	*copy = task;
	/* A fault raised while its signal is blocked ends the process instead of being caught. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);

	pthread_sigmask(SIG_SETMASK, &blocked, &previous);
	error = pthread_create(thread, NULL, run, copy);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (error)
		free(copy);
	else
		pthread_setname_np(*thread, name);
	return error;
}

/* It includes the main thread, but is 0 until that is through with its destructors. */
static unsigned long threads_in_process(void)
{
	int fd = sys_open("/proc/self/stat", O_RDONLY, 0);
	char text[512] = "", *field;

	if (fd < 0)
		return 0;
	sys_read(fd, text, sizeof(text) - 1);
	sys_close(fd);
	field = strrchr(text, ')');
	if (!field || strncmp(field, ") Z", 3) != 0)
		return 0;
	for (int i = 0; field && i < THREAD_COUNT_FIELD; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoul(field, NULL, 10) : 0;
}

static bool only_ours_are_left(void)
{
	unsigned int ours_begun = begun, ours_ended = ended;

	return threads_in_process() == ours_begun - ours_ended + 1 && ended == ours_ended;
}

/* libc ends a process with its last thread, but it counts ours too. */
static void *exit_after_last_thread(void *unused)
{
	const struct timespec pause = ns_to_timespec(WATCH_INTERVAL);

	(void)unused;
	while (!only_ours_are_left())
		nanosleep(&pause, NULL);
	exit(EXIT_SUCCESS);
}

static void watch_if_needed(void)
{
	pthread_t thread;

	if (ever_started && main_has_ended && !atomic_exchange(&watching, true))
		watching = !create(&thread, "rtally-exit",
				   (struct task){ exit_after_last_thread, NULL });
}

int thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument)
{
	ever_started = true;
	watch_if_needed();
	return create(thread, name, (struct task){ body, argument });
}

static void note_end_of_main(void *unused)
{
	(void)unused;
	main_has_ended = true;
	watch_if_needed();
}

/* The thread that forked is the child's main one. */
static void restart_in_child(void)
{
	begun = ended = 0;
	ever_started = main_has_ended = watching = false;
	pthread_setspecific(main_mark, &main_mark);
}

__attribute__((constructor)) static void start_up(void)
{
	if (pthread_key_create(&main_mark, note_end_of_main))
		return;
	if (gettid() == getpid())
		pthread_setspecific(main_mark, &main_mark);
	pthread_atfork(NULL, NULL, restart_in_child);
}
