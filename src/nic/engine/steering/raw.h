/* Raw packet QPs: where the engine's loop enters the Ethernet side. All need its lock. */
#pragma once

#include "nic/engine/qp.h"

/*
 * Sends the requests from qp->requester.oldest on, retiring each with qp_complete_send(), and
 * calls qp_retry_later() if it must stop short. Says whether it did anything.
 */
bool raw_transmit(struct engine_qp *qp);

/* Takes a MESSAGE_FRAME. Returns false to have it offered again later. */
bool raw_receive(struct wire *wire, const struct message *message);

/* The engine is stopping, and its member is about to leave. */
void raw_shut_down(void);

/* In a child after fork: drop all state without touching it or the fabric. */
void raw_forget(void);
