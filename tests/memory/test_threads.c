/*
 * The thread that reads userfaultfd events must get to them without malloc's lock, whose holder
 * may be waiting for just that.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "nic/util/thread.h"
#include "support/unit.h"

void *__real_malloc(size_t size);
void __real_free(void *block);
void *__wrap_malloc(size_t size);
void __wrap_free(void *block);

static atomic_uint calls_by_other_threads;

void *__wrap_malloc(size_t size)
{
	calls_by_other_threads += gettid() != getpid();
	return __real_malloc(size);
}

void __wrap_free(void *block)
{
	calls_by_other_threads += gettid() != getpid();
	__real_free(block);
}

static void *echo(void *argument)
{
	return argument;
}

static void a_thread_starts_without_the_allocator(void **state)
{
	pthread_t thread;
	void *result;

	assert_int_equal(thread_start(&thread, "echo", echo, &thread), 0);
	assert_int_equal(pthread_join(thread, &result), 0);
	assert_ptr_equal(result, &thread);
	assert_int_equal(calls_by_other_threads, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_thread_starts_without_the_allocator),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
