/* Puts frames into the receive buffers of this process. Needs the engine's lock. */
#pragma once

#include <stdbool.h>

#include "nic/frame.h"

/* What a frame does when its queue has no buffer. */
enum frame_patience {
	WAIT_NEVER,
	WAIT_BRIEFLY, /* see receive_queue_worth_waiting() */
	WAIT_ALWAYS,
};

/* The frame is whole and Ethernet. Returns false if it is to wait, and so be offered again. */
bool receive_frame(uint32_t qp_number, uint32_t tag, const struct frame *frame,
		   enum frame_patience patience);

/* Writes the completions of the frames received so far. Call it before doing anything else. */
void receive_finish(void);
