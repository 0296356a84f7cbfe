#include "nic/fabric/announcement.h"

#include "nic/fabric/layout.h"

void device_announce(unsigned int device, unsigned int event)
{
	struct announcements *log = &fabric->announcements;

	fabric_lock();
	/* It counts only once it is whole, so there is nothing to undo. */
	log->latest[log->count % ANNOUNCEMENTS_KEPT] = (struct announcement){ device, event };
	log->count++;
	for (struct member *member = member_next(NULL); member; member = member_next(member))
		member_wake(member, true);
	fabric_unlock();
}

uint32_t announcement_count(void)
{
	return fabric->announcements.count;
}

bool announcement_next(uint32_t *heard, struct announcement *announcement)
{
	const struct announcements *log = &fabric->announcements;

	if (likely(*heard == log->count))
		return false;
	fabric_lock();
	if (log->count - *heard > ANNOUNCEMENTS_KEPT)
		*heard = log->count - ANNOUNCEMENTS_KEPT;
	*announcement = log->latest[(*heard)++ % ANNOUNCEMENTS_KEPT];
	fabric_unlock();
	return true;
}
