/* Asks the kernel about a packet socket's interface. */
#include "cli/live/interface.h"

#include <net/if.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static void read_named(int socket, struct ifreq *request, struct interface *interface)
{
	if (ioctl(socket, SIOCGIFFLAGS, request) == 0) {
		interface->is_up = request->ifr_flags & IFF_UP;
		interface->is_loopback = request->ifr_flags & IFF_LOOPBACK;
	}
	if (ioctl(socket, SIOCGIFMTU, request) == 0)
		interface->mtu = request->ifr_mtu;
}

/* The other lists of interfaces include those of the software NIC, which carry no frames. */
static uint32_t largest_mtu(int socket)
{
	FILE *list = fopen("/proc/net/dev", "re");
	uint32_t largest = 0;
	char line[512];

	while (list && fgets(line, sizeof(line), list)) {
		struct interface each = { 0 };
		struct ifreq request = { 0 };

		if (sscanf(line, " %15[^:]", request.ifr_name) == 1)
			read_named(socket, &request, &each);
		if (each.is_up && !each.is_loopback && each.mtu > largest)
			largest = each.mtu;
	}
	if (list)
		fclose(list);
	return largest ? largest : UINT16_MAX;
}

void interface_read(int socket, struct interface *interface)
{
	struct sockaddr_ll address = { 0 };
	socklen_t size = sizeof(address);
	struct ifreq request = { 0 };

	getsockname(socket, (struct sockaddr *)&address, &size);
	request.ifr_ifindex = address.sll_ifindex;
	if (address.sll_ifindex == 0)
		*interface = (struct interface){ .is_any = true,
						 .is_up = true,
						 .mtu = largest_mtu(socket) };
	else if (ioctl(socket, SIOCGIFNAME, &request) == 0)
		read_named(socket, &request, interface);
	else
		interface->is_gone = true;
}
