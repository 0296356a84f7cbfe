/* Opens the exporter's listening socket. */
#include "cli/export/export.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/message.h"

static int open_listener(const struct addrinfo *address, int *listener)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int on = 1;
	int err;

	if (fd < 0)
		return errno;
	if (!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(fd, address->ai_addr, address->ai_addrlen) && !listen(fd, SOMAXCONN)) {
		*listener = fd;
		return 0;
	}
	err = errno;
	close(fd);
	return err;
}

/* Ends the process on wrong usage. A missing host is loopback: every address must be asked for. */
static void split_address(const char *address, char host[NI_MAXHOST], char port[NI_MAXSERV])
{
	const char *colon = strrchr(address, ':');
	int length = colon ? (int)(colon - address) : 0;

	snprintf(port, NI_MAXSERV, "%u",
		 (unsigned int)option_number("the port in --listen ADDR:PORT",
					     colon ? colon + 1 : address, 0, UINT16_MAX));
	if (!length)
		snprintf(host, NI_MAXHOST, "127.0.0.1");
	else if (length > 2 && address[0] == '[' && colon[-1] == ']')
		snprintf(host, NI_MAXHOST, "%.*s", length - 2, address + 1);
	else if (!memchr(address, ':', length))
		snprintf(host, NI_MAXHOST, "%.*s", length, address);
	else
		exit(usage_error("an IPv6 address goes in brackets, as in --listen [::1]:9879"));
}

int listen_on(const char *address, int *listener)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	char host[NI_MAXHOST], port[NI_MAXSERV];
	struct addrinfo *found;
	int err;

	split_address(address, host, port);
	err = getaddrinfo(host, port, &hints, &found);
	if (err)
		return fail("cannot listen on %s: %s", address, gai_strerror(err));
	for (const struct addrinfo *candidate = found; candidate; candidate = candidate->ai_next) {
		err = open_listener(candidate, listener);
		if (err != EAFNOSUPPORT && err != EADDRNOTAVAIL)
			break;
	}
	freeaddrinfo(found);
	if (err)
		return fail("cannot listen on %s: %s\nChoose another address with --listen.",
			    address, strerror(err));
	return EXIT_SUCCESS;
}

void announce(int listener)
{
	char host[NI_MAXHOST], port[NI_MAXSERV];
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	bool is_ipv6;

	if (getsockname(listener, (struct sockaddr *)&address, &size) ||
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		return;
	is_ipv6 = address.ss_family == AF_INET6;
	fprintf(stderr, "rtally: serving http://%s%s%s:%s/metrics\n", is_ipv6 ? "[" : "", host,
		is_ipv6 ? "]" : "", port);
}
