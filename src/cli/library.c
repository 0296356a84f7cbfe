/* Loads shared libraries on demand. */
#include "cli/library.h"

#include <dlfcn.h>

#include "cli/command.h"
#include "cli/message.h"

int library_open(struct library *library, const char *const *sonames, const char *advice)
{
	for (; *sonames; sonames++) {
		*library = (struct library){ *sonames, dlopen(*sonames, RTLD_NOW), NULL };
		if (library->handle)
			return EXIT_SUCCESS;
	}
	return fail("%s\n%s", dlerror(), advice);
}

void *library_find(struct library *library, const char *name)
{
	void *function = dlsym(library->handle, name);

	if (!function)
		library->missing = name;
	return function;
}

int library_check(const struct library *library)
{
	if (library->missing)
		return fail("%s has no %s", library->soname, library->missing);
	return EXIT_SUCCESS;
}
