/* A fabric's folder: making it, and checking that nobody else can reach into it. */
#pragma once

#include <limits.h>

/* Gives a descriptor for the folder, locked against other openers until it is closed. */
int folder_open(const char *path, int *fd, char absolute[static PATH_MAX]);

/* Sets the text of fabric_error(), logs it, and returns `error`. */
__attribute__((format(printf, 2, 3))) int fabric_fail(int error, const char *format, ...);
