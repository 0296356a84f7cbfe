/*
 * A Linux interface as batches of frames, with the VLAN tags that the kernel stripped put back.
 * Unless they say otherwise, functions report their failure and return an exit status.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "nic/frame.h"

struct live;

enum live_use {
	LIVE_COUNT,  /* the headers of what any interface receives and sends */
	LIVE_BRIDGE, /* what an Ethernet interface receives, as it would be on the wire */
};

/* `bytes` is the sum of the frames' lengths. */
typedef int live_taker(void *context, const struct frame *frames, size_t count, uint64_t bytes);

/* Frames are collected from now on. The name must outlive `live`. */
int live_open(const char *name, enum live_use use, live_taker *take, void *context,
	      struct live **live);

/* Hands over some frames. If there are none, it waits briefly, and not beyond the deadline. */
int live_read(struct live *live, uint64_t deadline);

/* Collects no more, and hands over every frame that was collected. */
int live_stop(struct live *live);

/* Returns 0 or an errno, and reports nothing. */
int live_send(struct live *live, const struct frame *frame);

/* Frames that the kernel or the interface had no room for. */
uint64_t live_dropped(const struct live *live);

/* Frames longer than the MTU, which offloads have made out of several. */
uint64_t live_merged(const struct live *live);

void live_close(struct live *live);
