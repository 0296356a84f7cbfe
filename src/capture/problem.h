/* Why a capture cannot be read further. It may arise in one thread and be reported in another. */
#pragma once

struct problem {
	int code;
	char text[256];
};

/* Returns `code`. */
int problem_set(struct problem *problem, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The same, in strerror()'s words. */
int problem_set_errno(struct problem *problem, int code);
