/* Making the wire's sockets, and saying why that fails. */
#include <errno.h>
#include <netinet/udp.h>

#include "nic/engine/wire/udp.h"
#include "nic/fabric/folder.h"
#include "nic/util/random.h"
#include "nic/util/sys.h"

/* Linux grants no more than net.core.rmem_max. */
#define WANTED_RECEIVE_BUFFER (4 * 1024 * 1024)
/* A socket is full for longer only if its packets wait for a neighbour that does not answer. */
#define LONGEST_SEND_MICROSECONDS 2000
/* A dead process's socket may outlive its place in the fabric for a moment. */
#define BIND_ATTEMPTS 25
#define BIND_PAUSE (4 * MILLISECOND)

struct socket_option {
	sa_family_t family; /* AF_UNSPEC: either */
	int level, name, value;
};

/* An unconnected socket that may not fragment gives its packets the IPv4 IDs that the ICRC needs.
 */
static const struct socket_option sender_options[] = {
	{ AF_INET, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO },
	{ AF_INET6, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO },
	{ AF_UNSPEC, SOL_SOCKET, SO_RCVBUF, 0 },
};

static const struct socket_option listener_options[] = {
	{ AF_UNSPEC, SOL_SOCKET, SO_REUSEPORT, 1 },
	{ AF_UNSPEC, SOL_SOCKET, SO_RCVBUF, WANTED_RECEIVE_BUFFER },
	{ AF_INET, IPPROTO_IP, IP_RECVTOS, 1 },
	{ AF_INET, IPPROTO_IP, IP_RECVTTL, 1 },
	{ AF_INET6, IPPROTO_IPV6, IPV6_RECVTCLASS, 1 },
	{ AF_INET6, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, 1 },
	/* RoCE leaves the UDP checksum 0. */
	{ AF_INET6, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1 },
};

socklen_t socket_address(union ip_address *address, const void *gid, uint16_t port)
{
	struct in6_addr host;

	memcpy(&host, gid, sizeof(host));
	*address = (union ip_address){ .v6.sin6_family =
					       IN6_IS_ADDR_V4MAPPED(&host) ? AF_INET : AF_INET6 };
	ip_set_host(address, host);
	ip_set_port(address, port);
	return ip_family(address) == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

static int set_option(int fd, int level, int name, const void *value, socklen_t size)
{
	return syscall(SYS_setsockopt, fd, level, name, value, size) ? errno : 0;
}

/* Gives the socket in `fd`. */
static int open_bound(const struct in6_addr *host, uint16_t port,
		      const struct socket_option *options, size_t count, int *fd)
{
	union ip_address address;
	socklen_t size = socket_address(&address, host, port);
	int error = 0;

	*fd = (int)syscall(SYS_socket, ip_family(&address), SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (*fd < 0)
		return errno;
	for (size_t i = 0; !error && i < count; i++) {
		if (options[i].family == AF_UNSPEC || options[i].family == ip_family(&address))
			error = set_option(*fd, options[i].level, options[i].name,
					   &options[i].value, sizeof(options[i].value));
	}
	if (!error && syscall(SYS_bind, *fd, &address, size))
		error = errno;
	if (error)
		sys_close(*fd);
	return error;
}

static int explain(int error, const struct in6_addr *address, uint16_t port)
{
	const struct address_text host = gid_as_address(address);

	if (!error)
		return 0;
	if (error == EADDRNOTAVAIL)
		return fabric_fail(error,
				   "%s is not an address of this host, or is not ready for use; "
				   "`ip address` lists those of this network namespace",
				   host.text);
	if (error == EADDRINUSE)
		return fabric_fail(error,
				   "UDP port %u of %s is taken: by a node on another fabric, or by "
				   "the kernel's rdma_rxe, which takes it on every address; use "
				   "another address, or the same --udp-port on all nodes",
				   port, host.text);
	return fabric_fail(error, "cannot open UDP port %u of %s: %s", port, host.text,
			   strerror(error));
}

static int try_to_bind(const struct in6_addr *address, uint16_t port)
{
	int fd, error = open_bound(address, port, NULL, 0, &fd);

	if (!error)
		sys_close(fd);
	return error;
}

int wire_check_address(const struct in6_addr *address)
{
	return explain(try_to_bind(address, 0), address, 0);
}

/* bind() takes such an address, but connect() refuses it to a socket without SO_BROADCAST. */
bool wire_is_broadcast(const struct in6_addr *address)
{
	union ip_address to;
	socklen_t size = socket_address(&to, address, NODE_DEFAULT_PORT);
	int fd = (int)syscall(SYS_socket, ip_family(&to), SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool is_broadcast;

	if (fd < 0)
		return false;
	/* A route that prohibits the address gives EACCES too, but does so both times. */
	is_broadcast = syscall(SYS_connect, fd, &to, size) && errno == EACCES &&
		       !set_option(fd, SOL_SOCKET, SO_BROADCAST, &(int){ 1 }, sizeof(int)) &&
		       !syscall(SYS_connect, fd, &to, size);
	sys_close(fd);
	return is_broadcast;
}

/* SO_REUSEPORT would let the first socket join the group of another fabric of the same user. */
static int check_port_if_first(unsigned int device)
{
	const struct timespec pause = ns_to_timespec(BIND_PAUSE);
	int error = 0;

	for (int i = 0; i < BIND_ATTEMPTS && !resource_count(RESOURCE_SOCKET, device); i++) {
		error = try_to_bind(&fabric->node.addresses[device], fabric->node.udp_port);
		if (error != EADDRINUSE)
			break;
		syscall(SYS_nanosleep, &pause, NULL);
	}
	return error;
}

int wire_check_port(unsigned int device)
{
	int error = 0;

	if (fabric_try_lock()) {
		process_reap_dead();
		error = check_port_if_first(device);
		fabric_unlock();
	}
	return explain(error, &fabric->node.addresses[device], fabric->node.udp_port);
}

int socket_open_sender(struct wire_port *port, unsigned int device)
{
	const struct timeval patience = { .tv_usec = LONGEST_SEND_MICROSECONDS };
	const struct in6_addr *host = &fabric->node.addresses[device];
	union ip_address bound = { 0 };
	int fd, error = open_bound(host, 0, sender_options, ARRAY_SIZE(sender_options), &fd);

	if (!error)
		error = private_fd_adopt(&port->sender, fd);
	if (!error)
		error = set_option(port->sender.fd, SOL_SOCKET, SO_SNDTIMEO, &patience,
				   sizeof(patience));
	if (!error &&
	    syscall(SYS_getsockname, port->sender.fd, &bound, &(socklen_t){ sizeof(bound) }))
		error = errno;
	port->source_port = ip_port(&bound);
	return explain(error, host, 0);
}

void socket_set_hop_limit(struct wire_port *port, enum network_header header, int hop_limit)
{
	bool is_ipv4 = header == NETWORK_HEADER_IPV4;

	if (!set_option(port->sender.fd, is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6,
			is_ipv4 ? IP_TTL : IPV6_UNICAST_HOPS, &hop_limit, sizeof(hop_limit)))
		port->hop_limit = hop_limit;
}

static int add_record(struct wire_port *port, unsigned int device)
{
	struct socket_group *group = &fabric->devices[device].sockets;
	uint32_t others = resource_count(RESOURCE_SOCKET, device);

	port->record = resource_add(RESOURCE_SOCKET, device, sizeof(*port->record));
	if (!port->record)
		return ENOSPC;
	port->record->index = others;
	group->reordered = true;
	if (!others)
		group->secret = (uint64_t)random_u32() << 32 | random_u32();
	return 0;
}

int socket_open_listener(struct wire_port *port, unsigned int device)
{
	const struct node_settings *node = &fabric->node;
	const struct in6_addr *host = &node->addresses[device];
	int fd, error = check_port_if_first(device);

	if (!error)
		error = open_bound(host, node->udp_port, listener_options,
				   ARRAY_SIZE(listener_options), &fd);
	if (!error)
		error = private_fd_adopt(&port->listener, fd);
	if (!error && !node->without_offloads &&
	    set_option(port->listener.fd, IPPROTO_UDP, UDP_GRO, &(int){ 1 }, sizeof(int)))
		return fabric_fail(EOPNOTSUPP, "this kernel has no UDP_GRO; add --no-udp-offload");
	if (!error && syscall(SYS_getsockopt, port->listener.fd, SOL_SOCKET, SO_RCVBUF,
			      &port->receive_buffer, &(socklen_t){ sizeof(port->receive_buffer) }))
		error = errno;
	if (!error)
		error = add_record(port, device);
	return explain(error, host, node->udp_port);
}

void socket_close_listener(struct wire_port *port)
{
	private_fd_close(&port->listener);
	if (port->record)
		record_remove(&port->record->resource);
	port->record = NULL;
}
