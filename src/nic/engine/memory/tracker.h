/*
 * Following the address space: takes pages away from regions when the program gives them up.
 *
 * Any thread may be unmapping memory, under any lock, and waiting for the tracker to hear of it.
 * So the tracker takes no lock but its own, and neither allocates nor frees while it holds them.
 */
#pragma once

#include <stdatomic.h>

#include "nic/engine/memory/region.h"
#include "nic/util/mapping_observer.h"

void tracker_add(struct region *region);
void tracker_remove(struct region *region);

/* Call before mapping pages of this address range into a region that has been added. */
void tracker_watch(struct range addresses);

/* These change a region's page map. Revoking counts invalidations. */
void tracker_grant(struct region *region, struct range pages, bool writable);
void tracker_revoke(struct region *region, struct range addresses);

/* Takes the pages from every region that such a loss concerns. */
void tracker_report(struct range addresses, enum page_loss loss);

/* Whether any region has a page there that the device may read, but not write. */
bool tracker_any_read_only(struct range addresses);

struct tracker_gate {
	atomic_uint changes;	     /* that have begun, and may not be in the page maps yet */
	const void *_Atomic visitor; /* the `tracker_visitor` of the thread that has entered */
	atomic_bool faulting; /* it copies nothing, and may wait for malloc() or for the tracker */
};

extern struct tracker_gate tracker_gate;
extern THREAD_LOCAL char tracker_visitor;

void tracker_enter_after_changes(void);

/*
 * From here to tracker_leave(), page maps show every loss whose call has returned, and wrapped
 * calls wait rather than change a region's memory. Needs the engine's lock.
 */
static inline void tracker_enter(void)
{
	tracker_gate.visitor = &tracker_visitor;
	if (unlikely(tracker_gate.changes))
		tracker_enter_after_changes();
}

static inline void tracker_leave(void)
{
	atomic_store_explicit(&tracker_gate.visitor, NULL, memory_order_release);
}
