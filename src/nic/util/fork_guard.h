/*
 * Keeps the NIC's threads between jobs while the program forks. A program that has one thread of
 * its own may use an allocator that is not ready for others at a fork, as AddressSanitizer's is.
 */
#pragma once

#include <pthread.h>

/* Priorities of the constructors that call pthread_atfork. A fork takes the last one's lock first.
 */
#define FORK_ORDER_PRIVATE_FDS 101
#define FORK_ORDER_EVENTS 102
#define FORK_ORDER_GUARD 103

/* For constructors. `mutex` is one that a thread of the NIC holds whenever it allocates. */
void fork_guard_add(pthread_mutex_t *mutex);
