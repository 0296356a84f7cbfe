/*
 * The wire: the link to other nodes, which is RoCE v2 on ordinary UDP sockets.
 *
 * A process sends from a socket of its own (batch.c), within a window that all its QPs share
 * (window.c). It also has a socket on each device's port 4791 (receive.c), in one SO_REUSEPORT
 * group with the node's other processes, and the kernel steers packets to it by QP number
 * (steering.c). All calls need the engine's lock unless they say so.
 */
#pragma once

#include "nic/engine/qp/qp.h"

/*
 * Does nothing unless the fabric is a node; otherwise it sets `engine->wire`. One that does not
 * listen can only send. After a failure, fabric_error() has the cause.
 */
int wire_open(struct engine *engine, bool listens);
void wire_close(struct engine *engine);

/* Whether a process could open it now, as far as that device's port goes. Needs no lock. */
int wire_check_port(unsigned int device);

/* Whether a socket can have that address. Needs neither a lock nor a fabric. */
int wire_check_address(const struct in6_addr *address);

/* Whether it is the broadcast address of one of the host's subnets. Sends nothing. */
bool wire_is_broadcast(const struct in6_addr *address);

/* The rest are for an engine that has a wire. */

/* For a process that is about to end: sends the responses that faults delay, and counts drops. */
void wire_finish(struct engine *engine);
bool wire_holds_responses(const struct engine *engine);

/* Receives what has arrived, and resumes QPs that waited. Returns whether there was anything. */
bool wire_poll(struct engine *engine);

/* Call it every PEER_CHECK_INTERVAL. */
void wire_keep_house(struct engine *engine);

/* Has the QP's packets come to this process. */
void wire_add_qp(const struct engine_qp *qp);

/* Whether a write, read or atomic operation has arrived since the last call. */
bool wire_saw_one_sided(struct engine *engine);

/* Waits, without the lock, until a packet may have arrived. wire_interrupt() ends that for good. */
void wire_wait(struct engine *engine);
void wire_interrupt(struct engine *engine);
