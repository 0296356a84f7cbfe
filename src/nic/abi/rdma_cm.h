/* /dev/infiniband/rdma_cm. */
#pragma once

struct fabric_device;

int rdma_cm_open(struct fabric_device *device, int *fd);
