#include "nic/fabric/counter_set.h"

#include <errno.h>

#include "nic/fabric/layout.h"

/* On an adapter, the sets that the driver keeps for itself come first. */
#define FIRST_SET_ID 4

static struct id_table *sets_of(const struct qp_record *qp)
{
	return &fabric->devices[qp->resource.device].counting.sets;
}

static void destroy(struct id_table *sets, struct counter_set *set)
{
	id_table_remove(sets, set->id);
	fabric_free(set, sizeof(*set));
}

int counter_set_add(struct counter_set *set, struct qp_record *qp)
{
	int error = id_table_insert(&set->qps, qp, qp->resource.id);

	if (!error)
		FABRIC_SET(qp->counter_set, fabric_ref_to(set));
	return error;
}

int counter_set_create(struct qp_record *qp, const struct counter_key *key)
{
	struct counter_set *set = fabric_alloc(sizeof(*set));

	if (!set)
		return ENOMEM;
	set->device = qp->resource.device;
	set->key = *key;
	if (id_table_add(sets_of(qp), set, FIRST_SET_ID, ID_TABLE_LAST_ID, &set->id)) {
		fabric_free(set, sizeof(*set));
		return ENOMEM;
	}
	if (counter_set_add(set, qp)) {
		destroy(sets_of(qp), set);
		return ENOMEM;
	}
	return 0;
}

static void set_counted(struct counter_set *set, struct qp_record *qp, bool counted)
{
	if (qp->is_counted == counted)
		return;
	FABRIC_SET(qp->is_counted, counted);
	fabric_save(set->offsets, sizeof(set->offsets));
	for (unsigned int id = 0; id < QP_STAT_COUNT; id++) {
		uint64_t value = stat_read(&qp->stats[id]);

		set->offsets[id] += counted ? -value : value;
	}
}

void counter_set_start(struct qp_record *qp)
{
	if (qp->counter_set)
		set_counted(fabric_at(qp->counter_set), qp, true);
}

void counter_set_remove(struct qp_record *qp)
{
	struct counter_set *set = fabric_at(qp->counter_set);

	if (!set)
		return;
	set_counted(set, qp, false);
	FABRIC_SET(qp->counter_set, 0);
	id_table_remove(&set->qps, qp->resource.id);
	if (!set->qps.count)
		destroy(sets_of(qp), set);
}

void counter_set_read(const struct counter_set *set, struct stats *stats)
{
	*stats = (struct stats){ 0 };
	for (unsigned int id = 0; id < QP_STAT_COUNT; id++)
		stats->values[id] = set->offsets[id];
	for (const struct qp_record *qp = id_table_from(&set->qps, 0); qp;
	     qp = id_table_from(&set->qps, qp->resource.id + 1)) {
		for (unsigned int id = 0; qp->is_counted && id < QP_STAT_COUNT; id++)
			stats->values[id] += stat_read(&qp->stats[id]);
	}
}

void counter_set_release_qp(struct resource *resource)
{
	counter_set_remove(container_of(resource, struct qp_record, resource));
}
