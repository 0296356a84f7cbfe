#include "support/process.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/unit.h"

#define CHILD_SECONDS 60

/* A NIC that is built for TSan cannot be loaded into the program that names a report's frames. */
__attribute__((constructor)) static void spare_the_symbolizer(void)
{
	const char *sanitizer = getenv("RTALLY_SANITIZER");

	if (sanitizer && strcmp(sanitizer, "thread") == 0)
		unsetenv("LD_PRELOAD");
}

pid_t start_child(void (*body)(void *argument), void *argument)
{
	static const int caught_by_cmocka[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS };
	pid_t child;

	fflush(NULL);
	child = fork();
	assert_int_not_equal(child, -1);
	if (child)
		return child;
	/* Otherwise the child would go on to the remaining tests. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	for (size_t i = 0; i < ARRAY_SIZE(caught_by_cmocka); i++)
		signal(caught_by_cmocka[i], SIG_DFL);
	setvbuf(stdout, NULL, _IONBF, 0);
	alarm(CHILD_SECONDS);
	body(argument);
	_exit(0);
}

static int await_change(pid_t child, int options)
{
	int status;

	assert_int_equal(waitpid(child, &status, options), child);
	return status;
}

void expect_child_success(pid_t child)
{
	assert_int_equal(await_change(child, 0), 0);
}

void expect_child_killed(pid_t child)
{
	assert_int_equal(await_change(child, 0), SIGKILL);
}

void kill_child(pid_t child)
{
	assert_int_equal(kill(child, SIGKILL), 0);
	expect_child_killed(child);
}

void stop_child(pid_t child)
{
	int status;

	assert_int_equal(kill(child, SIGSTOP), 0);
	status = await_change(child, WUNTRACED);
	assert_true(WIFSTOPPED(status));
}

struct thread_start {
	void *(*body)(void *argument);
	void *argument;
	sem_t *started;
};

static void *run_thread(void *given)
{
	struct thread_start start = *(struct thread_start *)given;

	sem_post(start.started);
	return start.body(start.argument);
}

pthread_t start_thread(void *(*body)(void *argument), void *argument)
{
	sem_t started;
	struct thread_start start = { body, argument, &started };
	pthread_t thread;

	sem_init(&started, 0, 0);
	assert_int_equal(pthread_create(&thread, NULL, run_thread, &start), 0);
	while (sem_wait(&started))
		continue;
	sem_destroy(&started);
	return thread;
}

bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

int memory_file(const void *bytes, size_t size)
{
	int fd = memfd_create("test", 0);

	assert_int_equal(write(fd, bytes, size), size);
	return fd;
}

const char *path_of(int fd)
{
	static char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}
