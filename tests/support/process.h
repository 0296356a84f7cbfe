/* Child processes and descriptors. Whatever goes wrong fails the test. */
#pragma once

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

bool is_readable(int fd, int timeout_ms);

/* A file in memory with these contents. */
int memory_file(const void *bytes, size_t size);

/* It lasts until the next call. */
const char *path_of(int fd);
