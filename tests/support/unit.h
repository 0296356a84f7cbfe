/* cmocka, with the headers that it expects to come first, and assertions about errno. */
#pragma once

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/array.h"

/* Asserts that a call which makes an object gives NULL, and why. */
#define assert_refused(call, error)                                                                \
	do {                                                                                       \
		errno = 0;                                                                         \
		assert_null(call);                                                                 \
		assert_int_equal(errno, error);                                                    \
	} while (0)

/* The same for a call that gives -1. */
#define assert_fails_with(call, error)                                                             \
	do {                                                                                       \
		assert_int_equal(call, -1);                                                        \
		assert_int_equal(errno, error);                                                    \
	} while (0)
