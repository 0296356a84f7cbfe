#include "nic/abi/endpoints.h"

#include <errno.h>
#include <linux/netlink.h>

#include "nic/abi/descriptor.h"
#include "nic/abi/nldev/socket.h"
#include "nic/abi/rdma_cm.h"
#include "nic/abi/uverbs/file.h"
#include "nic/core/device.h"
#include "nic/util/sys.h"

const struct char_device char_devices[] = {
	{ "uverbs", true, UVERBS_MAJOR, UVERBS_FIRST_MINOR, uverbs_open },
	{ "rdma_cm", false, RDMA_CM_MAJOR, RDMA_CM_MINOR, rdma_cm_open },
	{ 0 },
};

static int (*const netlink_openers[MAX_LINKS])(int *fd) = {
	[NETLINK_RDMA] = nldev_open,
};

static void set_flags(int fd, bool close_on_exec, bool nonblocking)
{
	sys_fcntl(fd, F_SETFD, close_on_exec ? FD_CLOEXEC : 0);
	sys_fcntl(fd, F_SETFL, nonblocking ? O_NONBLOCK : 0);
}

int char_device_open(const struct char_device *node, struct fabric_device *device, int flags,
		     int *fd)
{
	int error = node->open(device, fd);

	if (!error)
		set_flags(*fd, flags & O_CLOEXEC, flags & O_NONBLOCK);
	return error;
}

bool netlink_is_emulated(int protocol)
{
	return protocol >= 0 && protocol < MAX_LINKS && netlink_openers[protocol] &&
	       devices_are_wanted();
}

int netlink_open(int protocol, int type, int *fd)
{
	int kind = type & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
	int error;

	if (kind != SOCK_RAW && kind != SOCK_DGRAM)
		return ESOCKTNOSUPPORT;
	error = devices_probe();
	if (!error)
		error = netlink_openers[protocol](fd);
	if (!error)
		set_flags(*fd, type & SOCK_CLOEXEC, type & SOCK_NONBLOCK);
	return error;
}
