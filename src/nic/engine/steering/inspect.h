/* Finds out what the completion of a received frame is to say about it. */
#pragma once

#include "nic/engine/steering/hash_qp.h"

/* The frame is whole and Ethernet. `hashing` is the hash QP that it has reached, or NULL. */
void inspect_frame(const struct frame *frame, bool sees_tunnels, const struct hash_qp *hashing,
		   struct frame_report *report);
