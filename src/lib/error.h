/* The text behind rtally_error(). */
#pragma once

/* Records a failure and returns `code`. The arguments may include rtally_error() itself. */
int error_set(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

int error_no_memory(void);
