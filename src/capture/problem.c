/* Why a capture cannot be read further. */
#include "capture/problem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int problem_set(struct problem *problem, int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem->text, sizeof(problem->text), format, arguments);
	va_end(arguments);
	return problem->code = code;
}

int problem_set_errno(struct problem *problem, int code)
{
	return problem_set(problem, code, "%s", strerror(code));
}
