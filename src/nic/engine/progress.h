/* What the engine's thread needs from the rest of the engine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "nic/util/clock.h"

#define PEER_CHECK_INTERVAL (100 * MILLISECOND)

/* Takes the lock after any of the program's threads that wait for it. */
void engine_lock_last(void);

/* Whether the program has polled since the last call, and has no reason to block instead. */
bool engine_program_is_polling(void);

/* Whether the thread that polled last had to give its core to others. */
bool engine_poller_shares_core(void);

void progress_forget(void);
