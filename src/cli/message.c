/* Errors and warnings on stderr. */
#include "cli/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/text.h"

static void __attribute__((format(printf, 2, 0)))
print_message(const char *prefix, const char *format, va_list arguments)
{
	char text[8192];
	char *rest = text;

	vsnprintf(text, sizeof(text), format, arguments);
	fputs(prefix, stderr);
	while (rest) {
		text_print_terminal(stderr, strsep(&rest, "\n"));
		fputs(rest ? "\n  " : "\n", stderr);
	}
}

int fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_message("rtally: ", format, arguments);
	va_end(arguments);
	return EXIT_FAILURE;
}

int usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_message("rtally: ", format, arguments);
	va_end(arguments);
	if (current_command)
		fprintf(stderr, "Try 'rtally %s --help'.\n", current_command->name);
	else
		fputs("Try 'rtally --help'.\n", stderr);
	return EXIT_USAGE;
}

void warning(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_message("rtally: warning: ", format, arguments);
	va_end(arguments);
}

void note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_message("rtally: ", format, arguments);
	va_end(arguments);
}

int flush_output(void)
{
	static bool reported;

	if (fflush(stdout) == 0 && !ferror(stdout))
		return EXIT_SUCCESS;
	if (reported)
		return EXIT_FAILURE;
	reported = true;
	return fail("cannot write to standard output: %s", strerror(errno ? errno : EIO));
}
