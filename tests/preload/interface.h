#pragma once

#include <net/if.h>

/* A socket ioctl on the named interface. Returns 0 or errno. */
int interface_ioctl(const char *name, unsigned long command, struct ifreq *request);

void set_mtu(const char *name, int mtu);
