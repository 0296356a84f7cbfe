#include "shortages.h"

#include <errno.h>
#include <unistd.h>

#include "support/random.h"

_Atomic unsigned int failure_odds, failure_countdown, failures;
unsigned int threads_asked_for, threads_joined, joins_timed_out;
bool threads_are_refused;
pthread_mutex_t thread_brake = PTHREAD_MUTEX_INITIALIZER;

void *__real_malloc(size_t size);
void *__real_realloc(void *old, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_aligned_alloc(size_t alignment, size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_realloc(void *old, size_t size);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*body)(void *),
			  void *argument);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*body)(void *),
			  void *argument);
int __real_pthread_join(pthread_t thread, void **result);
int __wrap_pthread_join(pthread_t thread, void **result);
int __real_pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *deadline);
int __wrap_pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *deadline);

static bool allocation_fails(void)
{
	static _Thread_local uint64_t random;
	static _Thread_local int is_main = -1;
	unsigned int odds = failure_odds;
	bool fails = (odds && !random_below(&random, odds)) ||
		     (failure_countdown && !--failure_countdown);

	if (is_main < 0)
		is_main = gettid() == getpid();
	if (!is_main) {
		pthread_mutex_lock(&thread_brake);
		pthread_mutex_unlock(&thread_brake);
	}
	failures += fails;
	return fails;
}

void *__wrap_malloc(size_t size)
{
	return allocation_fails() ? NULL : __real_malloc(size);
}

void *__wrap_realloc(void *old, size_t size)
{
	return allocation_fails() ? NULL : __real_realloc(old, size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return allocation_fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
	return allocation_fails() ? NULL : __real_aligned_alloc(alignment, size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*body)(void *),
			  void *argument)
{
	threads_asked_for++;
	return threads_are_refused ? EAGAIN : __real_pthread_create(thread, attr, body, argument);
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
	threads_joined++;
	return __real_pthread_join(thread, result);
}

int __wrap_pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *deadline)
{
	int error = __real_pthread_timedjoin_np(thread, result, deadline);

	threads_joined += !error;
	joins_timed_out += error == ETIMEDOUT;
	return error;
}
