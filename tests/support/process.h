/* Child processes, threads and descriptors. Whatever goes wrong fails the test. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

/* Runs `body` in a child, where a failed assertion ends the process. */
pid_t start_child(void (*body)(void *argument), void *argument);

/* These wait for the child's end. */
void expect_child_success(pid_t child);
void expect_child_killed(pid_t child);
void kill_child(pid_t child);

/* Returns once the child has stopped. SIGCONT lets it go on. */
void stop_child(pid_t child);

/*
 * For a thread that runs beside forks. It returns once the thread has started: AddressSanitizer
 * allocates as one starts, and a child that is forked then may find the allocator locked for ever.
 */
pthread_t start_thread(void *(*body)(void *argument), void *argument);

bool is_readable(int fd, int timeout_ms);

/* A file in memory with these contents. */
int memory_file(const void *bytes, size_t size);

/* It lasts until the next call. */
const char *path_of(int fd);
