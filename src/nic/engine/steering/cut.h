/*
 * Frames that a capture cut short within their headers. They miss the flows that compare what is
 * gone, so whoever fed them has to be told. Noting them needs the engine's lock.
 */
#pragma once

#include "nic/engine/steering/index.h"

/* Looks at a set of frames that the parser found to be cut. */
void cut_frames_note(const struct flow_index *index, const struct frame *frames, uint64_t set);

/* How many of this process's frames might have hit another flow, had they been whole. */
uint64_t cut_frames_count(void);
