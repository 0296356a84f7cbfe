/* Loads libmicrohttpd. */
#include "cli/export/microhttpd.h"

#include "cli/command.h"
#include "cli/library.h"

int microhttpd_load(struct microhttpd *mhd)
{
	static const char *const sonames[] = { "libmicrohttpd.so.12", NULL };
	struct library library;

	if (library_open(&library, sonames, "Install libmicrohttpd, or use --once."))
		return EXIT_FAILURE;
	mhd->start_daemon = library_find(&library, "MHD_start_daemon");
	mhd->stop_daemon = library_find(&library, "MHD_stop_daemon");
	mhd->get_daemon_info = library_find(&library, "MHD_get_daemon_info");
	mhd->get_timeout = library_find(&library, "MHD_get_timeout");
	mhd->run = library_find(&library, "MHD_run");
	mhd->add_connection = library_find(&library, "MHD_add_connection");
	mhd->get_connection_info = library_find(&library, "MHD_get_connection_info");
	mhd->create_response_from_buffer =
		library_find(&library, "MHD_create_response_from_buffer");
	mhd->add_response_header = library_find(&library, "MHD_add_response_header");
	mhd->queue_response = library_find(&library, "MHD_queue_response");
	mhd->destroy_response = library_find(&library, "MHD_destroy_response");
	return library_check(&library);
}
