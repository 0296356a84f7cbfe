/* /dev/infiniband/uverbsN. */
#pragma once

struct fabric_device;

int uverbs_open(struct fabric_device *device, int *fd);
