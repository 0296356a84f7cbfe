/* Loads libmicrohttpd. */
#include "cli/export/microhttpd.h"

#include <dlfcn.h>

#include "cli/command.h"
#include "cli/message.h"

#define SONAME "libmicrohttpd.so.12"

static void *find(void *library, const char *name, const char **missing)
{
	void *function = dlsym(library, name);

	if (!function)
		*missing = name;
	return function;
}

int microhttpd_load(struct microhttpd *mhd)
{
	void *library = dlopen(SONAME, RTLD_NOW);
	const char *missing = NULL;

	if (!library)
		return fail("%s\nInstall libmicrohttpd, or use --once.", dlerror());
	mhd->start_daemon = find(library, "MHD_start_daemon", &missing);
	mhd->stop_daemon = find(library, "MHD_stop_daemon", &missing);
	mhd->get_daemon_info = find(library, "MHD_get_daemon_info", &missing);
	mhd->get_timeout = find(library, "MHD_get_timeout", &missing);
	mhd->run = find(library, "MHD_run", &missing);
	mhd->add_connection = find(library, "MHD_add_connection", &missing);
	mhd->get_connection_info = find(library, "MHD_get_connection_info", &missing);
	mhd->create_response_from_buffer =
		find(library, "MHD_create_response_from_buffer", &missing);
	mhd->add_response_header = find(library, "MHD_add_response_header", &missing);
	mhd->queue_response = find(library, "MHD_queue_response", &missing);
	mhd->destroy_response = find(library, "MHD_destroy_response", &missing);
	return missing ? fail("%s has no %s", SONAME, missing) : EXIT_SUCCESS;
}
