/*
 * Verbs cannot list a device's flows, so a claim is a name in the abstract socket namespace: it
 * needs no file or privilege, and goes when its process does. Nothing listens there.
 */
#include "lib/count/claims.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/error.h"

/* EADDRINUSE: another tally has it. */
static int claim(const struct stat *device, uint8_t port, unsigned int priority, int *fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int length =
		snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "rtally/%jx:%jx/%u/%u",
			 (uintmax_t)device->st_dev, (uintmax_t)device->st_ino, port, priority);
	int err = 0;

	*fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (*fd < 0)
		return errno;
	if (bind(*fd, (struct sockaddr *)&address,
		 offsetof(struct sockaddr_un, sun_path) + 1 + length)) {
		err = errno;
		close(*fd);
	}
	return err;
}

int claims_take(struct claims *claims, struct ibv_context *device, uint8_t port,
		unsigned int wanted)
{
	/* Names repeat between fabrics; a device's sysfs folder is its own. */
	struct stat folder;
	int err = stat(device->device->ibdev_path, &folder) ? errno : 0;

	for (unsigned int priority = 0; !err && priority < MAX_LEVELS && claims->count < wanted;
	     priority++) {
		err = claim(&folder, port, priority, &claims->sockets[claims->count]);
		if (!err)
			claims->priorities[claims->count++] = priority;
		else if (err == EADDRINUSE)
			err = 0;
	}
	if (err)
		return error_set(err, "cannot claim a priority level on %s: %s",
				 device->device->name, strerror(err));
	return 0;
}

void claims_release(struct claims *claims)
{
	while (claims->count)
		close(claims->sockets[--claims->count]);
}
