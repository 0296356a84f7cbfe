/* A process ends with the last of its own threads, whatever it has left open. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/endpoint.h"

static struct endpoint a, b;
static int news[2];
static char last_word;

static void say_last_word(void)
{
	assert_int_equal(write(news[1], &last_word, 1), 1);
}

static void *work(void *unused)
{
	usleep(150000);
	if (!a.qp)
		pair_open(&a, &b, IBV_QPT_RC);
	expect_delivery(&a, &b);
	usleep(150000);
	last_word = 'w';
	return NULL;
}

static void leave_to_a_worker(void *open_first)
{
	pthread_t worker;

	atexit(say_last_word);
	if (open_first)
		pair_open(&a, &b, IBV_QPT_RC);
	assert_int_equal(pthread_create(&worker, NULL, work, NULL), 0);
	pthread_exit(NULL);
}

static void expect_exit(void *open_first)
{
	char word = 0;
	pid_t child;

	assert_int_equal(pipe(news), 0);
	child = start_child(leave_to_a_worker, open_first);
	if (is_readable(news[0], PATIENCE_MS))
		assert_int_equal(read(news[0], &word, 1), 1);
	else
		kill(child, SIGKILL);
	expect_child_success(child);
	assert_int_equal(word, 'w');
}

static void with_a_device_that_main_opened(void **state)
{
	expect_exit(&a);
}

static void with_a_device_opened_after_main_ended(void **state)
{
	expect_exit(NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_a_device_that_main_opened),
		cmocka_unit_test(with_a_device_opened_after_main_ended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
