/* The control header: what netlink does not tell of QPs and regions. */
#include "nic/control.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

#include "nic/control/status.h"
#include "nic/fabric/folder.h"
#include "nic/fabric/layout.h"
#include "nic/fabric/records.h"
#include "nic/util/verbs_names.h"

/* An array with room for each record of the type. */
static void *allocate_for(enum resource_type type, size_t size)
{
	size_t count = 1;

	for (unsigned int device = 0; device < fabric->device_count; device++)
		count += resource_count(type, device);
	return calloc(count, size);
}

/* The record after `last` by device and number, or the first for NULL. */
static const void *next_record(enum resource_type type, const struct resource *last)
{
	const void *found = last ? resource_from(type, last->device, last->id + 1) : NULL;

	for (unsigned int device = last ? last->device + 1 : 0;
	     !found && device < fabric->device_count; device++)
		found = resource_from(type, device, 0);
	return found;
}

int nic_list_qps(struct nic_qp_list *list)
{
	uint32_t request = ask_for_status(RESOURCE_QP);
	const struct qp_record *qp;

	fabric_lock_to_read();
	*list = (struct nic_qp_list){ .qps = allocate_for(RESOURCE_QP, sizeof(*list->qps)) };
	for (qp = next_record(RESOURCE_QP, NULL); qp && list->qps;
	     qp = next_record(RESOURCE_QP, &qp->resource)) {
		const struct process_record *owner = process_in_slot(qp->resource.owner);
		bool owner_has_answered = is_since(owner->status_request, request);

		if (is_since(qp->status_request, request))
			list->qps[list->count++] =
				(struct nic_qp){ qp->resource.id, true, qp->status };
		else if (!owner_has_answered)
			list->qps[list->count++] = (struct nic_qp){ .number = qp->resource.id };
	}
	fabric_unlock();
	return list->qps ? 0 : fabric_fail(ENOMEM, "out of memory for the list of QPs");
}

struct access_name {
	uint32_t access;
	char text[128];
};

static int compare_access(const void *left, const void *right)
{
	const uint32_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* Many regions have the same rights, so they share one text. NULL if there is no memory. */
static const char *name_access(void **names, uint32_t access)
{
	struct access_name **known = tfind(&access, names, compare_access), *name;
	struct text text;

	if (known)
		return (*known)->text;
	name = malloc(sizeof(*name));
	if (!name)
		return NULL;
	name->access = access;
	text = text_in(name->text, sizeof(name->text));
	text_add_access(&text, access);
	if (tsearch(name, names, compare_access))
		return name->text;
	free(name);
	return NULL;
}

static bool add_region(struct nic_region_list *list, const struct mr_record *mr)
{
	const char *access = name_access(&list->access_names, mr->access);

	if (!access)
		return false;
	list->regions[list->count++] = (struct nic_region){
		.device = mr->resource.device,
		.id = mr->resource.id,
		.key = mr->key,
		.address = mr->address,
		.iova = mr->iova,
		.access = access,
	};
	return true;
}

int nic_list_regions(struct nic_region_list *list)
{
	const struct mr_record *mr;
	bool has_memory;

	fabric_lock_to_read();
	*list = (struct nic_region_list){ .regions = allocate_for(RESOURCE_MR,
								  sizeof(*list->regions)) };
	has_memory = list->regions != NULL;
	for (mr = next_record(RESOURCE_MR, NULL); mr && has_memory;
	     mr = next_record(RESOURCE_MR, &mr->resource)) {
		/* One that is still being registered has no key yet. */
		if (mr->key)
			has_memory = add_region(list, mr);
	}
	fabric_unlock();
	return has_memory ? 0 : fabric_fail(ENOMEM, "out of memory for the list of regions");
}

void nic_free_regions(struct nic_region_list *list)
{
	free(list->regions);
	tdestroy(list->access_names, free);
	*list = (struct nic_region_list){ 0 };
}
