/* Shared libraries that are loaded on demand, so that other commands start without them. */
#pragma once

struct library {
	const char *soname;
	void *handle;
	const char *missing; /* a function that was not found */
};

/*
 * Loads the first that is there of `sonames`, which NULL ends. Reports a failure, followed by
 * `advice`, and returns an exit status.
 */
int library_open(struct library *library, const char *const *sonames, const char *advice);

/* A failure is remembered for library_check(). */
void *library_find(struct library *library, const char *name);

/* Reports a function that was not found, and returns an exit status. */
int library_check(const struct library *library);
