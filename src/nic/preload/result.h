/* Turns the NIC's errors into libc's results. */
#pragma once

#include <errno.h>

/* The value, with errno as the program had it; or -1, with the error in errno. */
static inline long result_of(int error, long value, int saved_errno)
{
	errno = error ? error : saved_errno;
	return error ? -1 : value;
}

/* For a step that has left errno alone. */
static inline int status_of(int error)
{
	return (int)result_of(error, 0, errno);
}
