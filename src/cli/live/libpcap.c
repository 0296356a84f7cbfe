/* Loads libpcap. */
#include "cli/live/libpcap.h"

#include "cli/command.h"
#include "cli/library.h"

int libpcap_load(struct libpcap *pcap)
{
	/* Debian has a name of its own for the same library. */
	static const char *const sonames[] = { "libpcap.so.0.8", "libpcap.so.1", NULL };
	struct library library;

	if (library_open(&library, sonames, "Install libpcap, which live interfaces need."))
		return EXIT_FAILURE;
	pcap->create = library_find(&library, "pcap_create");
	pcap->set_snaplen = library_find(&library, "pcap_set_snaplen");
	pcap->set_promisc = library_find(&library, "pcap_set_promisc");
	pcap->set_timeout = library_find(&library, "pcap_set_timeout");
	pcap->set_buffer_size = library_find(&library, "pcap_set_buffer_size");
	pcap->activate = library_find(&library, "pcap_activate");
	pcap->setdirection = library_find(&library, "pcap_setdirection");
	pcap->setnonblock = library_find(&library, "pcap_setnonblock");
	pcap->datalink = library_find(&library, "pcap_datalink");
	pcap->set_datalink = library_find(&library, "pcap_set_datalink");
	pcap->fileno = library_find(&library, "pcap_fileno");
	pcap->dispatch = library_find(&library, "pcap_dispatch");
	pcap->inject = library_find(&library, "pcap_inject");
	pcap->stats = library_find(&library, "pcap_stats");
	pcap->geterr = library_find(&library, "pcap_geterr");
	pcap->statustostr = library_find(&library, "pcap_statustostr");
	pcap->close = library_find(&library, "pcap_close");
	return library_check(&library);
}
