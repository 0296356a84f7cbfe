/*
 * Sends frames to the capture of this process's run: see fabric/capture.h. All calls need the
 * engine's lock, and but for the first three they need `engine->capture` not to be NULL.
 */
#pragma once

#include "nic/engine/base/engine.h"
#include "nic/frame.h"

/* Does nothing unless the run has a capture. A failure is reported to the run. */
void capture_sender_open(struct engine *engine);
void capture_sender_close(struct engine *engine);

/* Makes the capture fail if its reader takes nothing for a second, instead of waiting for it. */
void capture_sender_limit_wait(struct engine *engine);

/* Adds a frame of at most LINK_MAX_FRAME_SIZE bytes. */
void capture_add(struct engine *engine, unsigned int device, bool is_inbound, const uint8_t *frame,
		 uint32_t length);

/* Sends the added frames. Call it before delivering them, so that they precede their responses. */
void capture_flush(struct engine *engine);

/* capture_add() and capture_flush(), for whole Ethernet frames. */
void capture_sent_frames(struct engine *engine, unsigned int device, const struct frame *frames,
			 unsigned int count);
