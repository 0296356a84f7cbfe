/* Makes allocations fail, and watches and refuses threads. The linker puts it in libc's place. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* One allocation in this many fails; 0 for none. */
extern _Atomic unsigned int failure_odds;
/* So does the one that brings this down to 0. */
extern _Atomic unsigned int failure_countdown;
extern _Atomic unsigned int failures;

extern unsigned int threads_asked_for, threads_joined, joins_timed_out;
extern bool threads_are_refused;
/* While the test holds this, the classifier's threads stop at their next allocation. */
extern pthread_mutex_t thread_brake;

/* For the test's own memory. */
void *__real_calloc(size_t count, size_t size);
