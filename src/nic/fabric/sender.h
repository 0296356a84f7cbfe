/*
 * Quiet senders: processes whose raw packet QPs ring doorbells that nothing announces. Only such
 * a process can see its doorbells, so whoever needs exact counts asks it to look.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "nic/fabric/resource.h"

struct sender_record {
	struct resource resource; /* of device 0 */
	_Atomic uint32_t asked;
	_Atomic uint32_t answered; /* a futex */
	_Atomic bool stalled;	   /* it is not waited for until it answers again */
};

/* Needs no lock. */
bool senders_exist(void);

/* Waits until the others have counted all that they had posted. Call it with no lock held. */
void senders_wait(void);

/* `asked` was read before the doorbells were. */
void sender_answer(struct sender_record *sender, uint32_t asked);
