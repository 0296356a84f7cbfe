/* Two devices: mlx5_0 to count on, and a raw packet QP on mlx5_1 that sends to it. */
#pragma once

#include <infiniband/verbs.h>

#define UDP_FRAME_SIZE 100

extern struct ibv_context *device;

/* A cmocka group's setup and teardown. */
int link_up(void **state);
int link_down(void **state);

/* The frames have been counted when this returns. */
void send_udp(uint16_t dst_port, unsigned int count);
