/*
 * Hearing from the kernel of memory that goes away, whoever releases it. Mappings are registered
 * with a userfaultfd for write protection that is never applied, so it reports events and no
 * faults. A thread that unmaps or discards such memory sleeps until its event has been read.
 *
 * Nothing here calls malloc().
 */
#pragma once

#include "nic/util/mapping_observer.h"

/* Set to 0, it keeps the NIC from using userfaultfd. */
#define USERFAULT_VARIABLE "RTALLY_USERFAULTFD"

int userfault_open(void);

/* Releases the threads whose events were not read. */
void userfault_close(void);

/* Sleeps until there is an event. False if the program has closed the descriptor by force. */
bool userfault_wait(void);

/* Raises an event, and returns when it is read or the descriptor is closed. Once per opening. */
void userfault_interrupt(void);

/* The rest exclude each other through the caller's lock, and are harmless while it is closed. */

/* Hands over some of the waiting events, whose threads have been released by then. */
void userfault_read(void (*lost)(struct range range, enum page_loss loss));

/* Whether a thread has an event that is unread, or has only just been read. */
bool userfault_is_busy(void);

/* Asks for events on every mapping that overlaps the range, as far as they can be had. */
void userfault_watch(struct range range);

/* Whatever is mapped in the range next is not watched. */
void userfault_unmapped(struct range range);
