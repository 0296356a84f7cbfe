/* Errors and warnings on stderr. Users' text in them is made safe for a terminal. */
#pragma once

/* Returns EXIT_FAILURE. */
int fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Points to --help as well. Returns EXIT_USAGE. */
int usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

void warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Flushes stdout. If anything written to it was lost, says so once and returns EXIT_FAILURE.
 * main() calls it last; a command that prints in a loop calls it each time round.
 */
int flush_output(void);
