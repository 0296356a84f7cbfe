/* NETLINK_RDMA sockets. */
#pragma once

int nldev_open(int *fd);
