/*
 * A placement's successor, which a thread of its own builds while the old one goes on serving.
 * The changes that the old one sees meanwhile are noted, and repeated a few at a time.
 */
#pragma once

#include "nic/engine/classify/placement.h"

struct rebuild;

/* Copies the placement's `count` rules. NULL for lack of memory or of a thread. */
struct rebuild *rebuild_start(const struct placement *placement, size_t count);

/* Waits for the thread, if it still runs. */
void rebuild_destroy(struct rebuild *rebuild);

void rebuild_note_change(struct rebuild *rebuild, const struct rule *rule, bool removed);

/*
 * Never waits. Hands the successor over once it has the same rules as the old placement, and is
 * EAGAIN until then. After any other answer the rebuild can only be destroyed.
 */
int rebuild_advance(struct rebuild *rebuild, struct placement *successor);
