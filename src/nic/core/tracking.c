#include "nic/core/tracking.h"

#include "nic/fabric/member.h"

void tracking_lock(void)
{
	fabric_lock();
}

void tracking_unlock(void)
{
	fabric_unlock();
}

void tracking_refresh(void)
{
	member_reap_dead();
}

uint32_t tracked_count(const struct fabric_device *device, enum resource_type type)
{
	return resource_count(type, device->index);
}

const void *tracked_from(const struct fabric_device *device, enum resource_type type, uint32_t *id)
{
	const struct resource *resource = resource_from(type, device->index, *id);

	if (resource)
		*id = resource->id;
	return resource;
}

const struct qp_record *tracked_srq_user_from(const struct srq_record *srq, uint32_t number)
{
	for (;;) {
		const struct qp_record *qp =
			resource_from(RESOURCE_QP, srq->resource.device, number);

		if (!qp || (qp->has_srq && qp->srq_id == srq->resource.id))
			return qp;
		number = qp->resource.id + 1;
	}
}

pid_t tracked_owner(const struct resource *resource)
{
	return member_in_slot(resource->owner)->pid;
}
