/* Until `built` is set, the thread alone has the rules and the successor. */
#include "nic/engine/classify/rebuild.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "nic/engine/classify/rule_array.h"
#include "nic/util/thread.h"

/* An advance repeats as many changes as are new, and this many more. */
#define CHANGES_GAINED 64

struct rebuild {
	pthread_t thread;
	struct rule_array rules;
	struct placement successor;
	int error;
	atomic_bool built;

	struct rule_array changes;
	size_t seen;	 /* of those, by the last advance */
	size_t repeated; /* in the successor */
	bool lost_change;
};

static void *build(void *argument)
{
	struct rebuild *rebuild = argument;

	rebuild->error =
		placement_fill(&rebuild->successor, rebuild->rules.rules, rebuild->rules.count);
	rule_array_clear(&rebuild->rules);
	atomic_store_explicit(&rebuild->built, true, memory_order_release);
	return NULL;
}

struct rebuild *rebuild_start(const struct placement *placement, size_t count)
{
	const struct shape *shape = &placement->tree.shape;
	struct rebuild *rebuild = calloc(1, sizeof(*rebuild));

	if (!rebuild)
		return NULL;
	rebuild->successor = empty_placement(shape);
	rebuild->rules.width = rebuild->changes.width = shape->width;
	if (!rule_array_reserve(&rebuild->rules, count)) {
		placement_collect(placement, rebuild->rules.rules);
		rebuild->rules.count = count;
		if (!thread_start(&rebuild->thread, "rtally-rules", build, rebuild))
			return rebuild;
	}
	rule_array_clear(&rebuild->rules);
	free(rebuild);
	return NULL;
}

void rebuild_destroy(struct rebuild *rebuild)
{
	int cancel_state;

	if (!rebuild)
		return;
	/* The caller may be a thread of the program's, with the NIC's locks. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_join(rebuild->thread, NULL);
	pthread_setcancelstate(cancel_state, NULL);
	placement_clear(&rebuild->successor);
	rule_array_clear(&rebuild->changes);
	free(rebuild);
}

void rebuild_note_change(struct rebuild *rebuild, const struct rule *rule, bool removed)
{
	struct rule *change = rule_array_add(&rebuild->changes, rule);

	if (change)
		change->removed = removed;
	else
		rebuild->lost_change = true;
}

int rebuild_advance(struct rebuild *rebuild, struct placement *successor)
{
	size_t count = rebuild->changes.count;
	size_t end = MIN(rebuild->repeated + count - rebuild->seen + CHANGES_GAINED, count);

	rebuild->seen = count;
	if (!atomic_load_explicit(&rebuild->built, memory_order_acquire))
		return EAGAIN;
	if (rebuild->error || rebuild->lost_change)
		return ENOMEM;
	while (rebuild->repeated < end) {
		const struct rule *change = rule_array_at(&rebuild->changes, rebuild->repeated++);

		if (change->removed)
			placement_remove(&rebuild->successor, change);
		else if (placement_insert(&rebuild->successor, change))
			return ENOMEM;
	}
	if (end < count)
		return EAGAIN;
	*successor = rebuild->successor;
	rebuild->successor = empty_placement(&successor->tree.shape);
	return 0;
}
