/* A fabric's folder: making it, and checking that nobody else can reach into it. */
#pragma once

#include <limits.h>

/* Where a fabric goes that the user has not named. */
const char *folder_default_parent(void);
void folder_default_path(char path[static PATH_MAX]);

int folder_open(const char *path, int *fd, char absolute[static PATH_MAX]);

/* Keeps others from making a fabric there. `on_stall`, if not NULL, is told of a long wait. */
int folder_lock(int fd, const char *path, void (*on_stall)(const char *message));

/* Sets the text of fabric_error(), logs it, and returns `error`. */
__attribute__((format(printf, 2, 3))) int fabric_fail(int error, const char *format, ...);
