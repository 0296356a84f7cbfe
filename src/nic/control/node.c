/* The control header: nodes. */
#include "nic/control/node.h"

#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "nic/control.h"
#include "nic/control/open.h"
#include "nic/control/status.h"
#include "nic/engine/link/capture.h"
#include "nic/engine/wire/wire.h"
#include "nic/fabric/attach.h"
#include "nic/fabric/capture.h"
#include "nic/fabric/folder.h"
#include "nic/fabric/layout.h"
#include "nic/fabric/run.h"
#include "nic/util/address.h"
#include "nic/util/sys.h"

/* As for the software interfaces, which the driver's buffers are sized for. */
#define LARGEST_MTU 9978

static int refuse_broadcast(const char *option, const struct in6_addr *address)
{
	return wire_is_broadcast(address)
		       ? fabric_fail(EINVAL, "%s cannot have a broadcast address such as %s",
				     option, gid_as_address(address).text)
		       : 0;
}

int node_check_addresses(const struct node_settings *node)
{
	int error = 0;

	for (uint32_t i = 0; !error && i < node->address_count; i++) {
		const struct in6_addr *address = &node->addresses[i];

		if (IN6_IS_ADDR_V4MAPPED(address) &&
		    ntohl(address->s6_addr32[3]) - FIRST_IPV4_ADDRESS < FABRIC_MAX_DEVICES)
			return fabric_fail(EINVAL,
					   "%s is kept for software devices without --address",
					   gid_as_address(address).text);
		error = wire_check_address(address);
		if (!error)
			error = refuse_broadcast("--address", address);
	}
	for (uint32_t i = 0; !error && i < node->peer_count; i++) {
		if (node->peers[i].length == IPV6_BITS)
			error = refuse_broadcast("--peers", &node->peers[i].address);
	}
	return error;
}

void node_extend_folder(const struct node_settings *node, char folder[static PATH_MAX])
{
	size_t length = strlen(folder);

	snprintf(folder + length, PATH_MAX - length, "-%s", gid_as_address(node->addresses).text);
	/* The folder's path may go into LD_PRELOAD, where a colon is a separator. */
	for (char *colon; (colon = strchr(folder + length, ':'));)
		*colon = '.';
}

bool nic_find_node(char folder[static PATH_MAX])
{
	bool is_found = false;
	glob_t folders;

	folder_default_path(folder);
	/* Whatever node_extend_folder() may add. */
	strncat(folder, "-*", PATH_MAX - 1 - strlen(folder));
	if (fabric || glob(folder, 0, NULL, &folders))
		return false;
	for (size_t i = 0; !is_found && i < folders.gl_pathc; i++) {
		snprintf(folder, PATH_MAX, "%s", folders.gl_pathv[i]);
		is_found = fabric_is_busy(folder);
	}
	globfree(&folders);
	return is_found;
}

static struct in6_addr host_of(const struct sockaddr *address)
{
	union ip_address copy = { 0 };

	memcpy(&copy, address, address->sa_family == AF_INET ? sizeof(copy.v4) : sizeof(copy.v6));
	return ip_host(&copy);
}

/* False if it has no IP address. */
static bool find_subnet(const struct ifaddrs *interface, struct node_prefix *subnet)
{
	sa_family_t family = interface->ifa_addr ? interface->ifa_addr->sa_family : AF_UNSPEC;
	struct in6_addr mask;

	if ((family != AF_INET && family != AF_INET6) || !interface->ifa_netmask)
		return false;
	mask = host_of(interface->ifa_netmask);
	*subnet = (struct node_prefix){ host_of(interface->ifa_addr),
					family == AF_INET ? IPV4_MAPPING_BITS : 0 };
	for (size_t word = family == AF_INET ? 3 : 0; word < 4; word++)
		subnet->length += __builtin_popcount(mask.s6_addr32[word]);
	return true;
}

/* The host's interfaces come before the software ones. Loopback has all of its subnet. */
static const char *find_interface(const struct ifaddrs *interface, const struct in6_addr *address,
				  struct node_prefix *subnet)
{
	for (; interface && strcmp(interface->ifa_name, fabric->devices[0].netdev) != 0;
	     interface = interface->ifa_next) {
		if (find_subnet(interface, subnet) &&
		    (interface->ifa_flags & IFF_LOOPBACK
			     ? prefix_contains(subnet, address)
			     : IN6_ARE_ADDR_EQUAL(&subnet->address, address)))
			return interface->ifa_name;
	}
	return NULL;
}

static int follow_interface(struct fabric_device *device, const struct ifaddrs *interfaces, int fd)
{
	const struct in6_addr *address = &fabric->node.addresses[device->index];
	struct node_prefix subnet;
	const char *name = find_interface(interfaces, address, &subnet);
	struct ifreq request = { 0 };

	if (!name)
		return fabric_fail(EADDRNOTAVAIL, "no interface of this host has the address %s",
				   gid_as_address(address).text);
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	if (sys_ioctl(fd, SIOCGIFMTU, &request))
		return fabric_fail(errno, "cannot read the MTU of %s: %m", name);
	device->mtu = MIN(request.ifr_mtu, LARGEST_MTU);
	device->subnet_length = subnet.length;
	return 0;
}

int node_prepare(void)
{
	int fd = (int)syscall(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), error = 0;
	struct ifaddrs *interfaces = NULL;

	if (fd < 0 || getifaddrs(&interfaces))
		error = fabric_fail(errno, "cannot list the host's interfaces: %m");
	for (unsigned int device = 0; !error && device < fabric->device_count; device++) {
		error = follow_interface(&fabric->devices[device], interfaces, fd);
		if (!error)
			error = wire_check_port(device);
	}
	if (interfaces)
		freeifaddrs(interfaces);
	if (fd >= 0)
		sys_close(fd);
	return error;
}

/* The end of a run must not wait for a stopped process. The node's next program sends the MADs. */
static bool try_to_join(uint32_t run)
{
	int error;

	if (!fabric_try_lock())
		return false;
	error = control_join();
	/* The DREQs are to be counted and captured in the run, which began after the join. */
	if (!error && run != NO_RUN) {
		FABRIC_SET(this_process->run, run);
		FABRIC_SET(this_process->capture, capturing_run(run));
	}
	fabric_unlock();
	return !error;
}

void nic_end_connections(uint32_t run)
{
	if (!fabric_is_node())
		return;
	/*
	 * A program that was killed together with the command may still be dying. Unlike one that
	 * lives on, it does not answer, so this lasts until it is dead.
	 */
	ask_for_status(RESOURCE_CM_ID);
	if (!process_reap_dead() || !fabric->cm.orphans.length || !try_to_join(run))
		return;
	engine_lock(&process_engine);
	capture_sender_close(&process_engine);
	capture_sender_open(&process_engine);
	/* Signals are blocked by now, so nothing could end a wait for a stopped reader. */
	capture_sender_limit_wait(&process_engine);
	if (!wire_open(&process_engine, false))
		wire_close(&process_engine);
	engine_unlock(&process_engine);
}
