#include "preload/interface.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/unit.h"

int interface_ioctl(const char *name, unsigned long command, struct ifreq *request)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	int error;

	snprintf(request->ifr_name, IFNAMSIZ, "%s", name);
	error = ioctl(fd, command, request) ? errno : 0;
	close(fd);
	return error;
}

void set_mtu(const char *name, int mtu)
{
	assert_int_equal(interface_ioctl(name, SIOCSIFMTU, &(struct ifreq){ .ifr_mtu = mtu }), 0);
}
