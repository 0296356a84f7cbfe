/* The text behind rtally_error(). */
#include "lib/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rtally.h>

static _Thread_local char last_error[4096];

const char *rtally_error(void)
{
	return last_error;
}

int error_set(int code, const char *format, ...)
{
	char text[sizeof(last_error)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	memcpy(last_error, text, strlen(text) + 1);
	return code;
}

int error_no_memory(void)
{
	return error_set(ENOMEM, "out of memory");
}
