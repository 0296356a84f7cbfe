#include "nic/fabric/resource.h"

#include "nic/fabric/cm.h"
#include "nic/fabric/counter_set.h"
#include "nic/fabric/flow.h"
#include "nic/fabric/layout.h"
#include "nic/fabric/records.h"
#include "nic/fabric/ring_pair.h"
#include "nic/fabric/run.h"

struct resource_class {
	uint32_t first_id;
	/* If not 0, each device numbers within a range of this size, so no two share a number. */
	uint32_t ids_per_device;
	/* Runs in whichever process removes the record, so it must touch only the fabric. */
	void (*release)(struct resource *resource);
};

static const struct resource_class types[RESOURCE_TYPE_COUNT] = {
	[RESOURCE_CM_PORT] = { .release = cm_release_port },
	[RESOURCE_CM_ID] = { .release = cm_release_record },
	[RESOURCE_FLOW] = { .release = flow_release },
	[RESOURCE_COUNTER] = { .release = counter_release },
	[RESOURCE_COUNTER_SHARD] = { .release = shard_release },
	[RESOURCE_QP] = { .first_id = FIRST_QP_NUMBER,
			  .ids_per_device = QP_NUMBERS_PER_DEVICE,
			  .release = counter_set_release_qp },
	[RESOURCE_CONTEXT] = { .release = faults_release_context },
	[RESOURCE_SOCKET] = { .release = node_release_socket },
	[RESOURCE_RING_PAIR_END] = { .release = ring_pair_release_end },
	[RESOURCE_RUN] = { .first_id = NO_RUN + 1, .release = run_release },
};

static struct id_table *table_of(enum resource_type type, unsigned int device)
{
	return &fabric->devices[device].resources[type];
}

void *resource_add_for(struct process_record *owner, enum resource_type type, unsigned int device,
		       size_t size)
{
	uint32_t span = types[type].ids_per_device;
	uint32_t first = device * span + types[type].first_id;
	/* The very last number is the multicast QP's. */
	uint32_t last = span ? (device + 1) * span - 2 : ID_TABLE_LAST_ID;
	struct resource *resource = fabric_alloc(size);

	if (!resource)
		return NULL;
	if ((type == RESOURCE_QP && fabric_is_node() && !node_choose_qp_number(owner, device)) ||
	    id_table_add(table_of(type, device), resource, first, last, &resource->id)) {
		fabric_free(resource, size);
		return NULL;
	}
	resource->size = size;
	resource->owner = owner->slot;
	resource->type = type;
	resource->device = device;
	fabric_list_add(&owner->resources[type], &resource->owned);
	return resource;
}

void *resource_add(enum resource_type type, unsigned int device, size_t size)
{
	return resource_add_for(this_process, type, device, size);
}

void resource_remove(struct resource *resource)
{
	if (types[resource->type].release)
		types[resource->type].release(resource);
	fabric_list_remove(&resource->owned);
	id_table_remove(table_of(resource->type, resource->device), resource->id);
	fabric_free(resource, resource->size);
}

void *resource_find(enum resource_type type, unsigned int device, uint32_t id)
{
	return id_table_find(table_of(type, device), id);
}

void *resource_from(enum resource_type type, unsigned int device, uint32_t id)
{
	return id_table_from(table_of(type, device), id);
}

uint32_t resource_count(enum resource_type type, unsigned int device)
{
	return table_of(type, device)->count;
}

void record_remove(struct resource *record)
{
	fabric_lock();
	resource_remove(record);
	fabric_unlock();
}
