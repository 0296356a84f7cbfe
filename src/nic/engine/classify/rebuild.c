#include "nic/engine/classify/rebuild.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "nic/util/fork_guard.h"
#include "nic/util/list.h"
#include "nic/util/thread.h"

/* Each advance replays this many more changes than were logged since the last, to catch up. */
#define CHANGES_GAINED 64

struct rebuild {
	pthread_t thread;
	struct list node;  /* on `unjoined` */
	bool held_up_fork; /* once is enough for a program that forks many times */
	/* Until `built` is set, only the thread may touch these three. */
	struct rule_array rules;
	struct rule_index successor;
	int error;
	atomic_bool built;

	struct rule_array changes;
	size_t seen;	  /* how many there were at the last advance */
	size_t replayed;  /* how many the successor has */
	bool lost_change; /* for lack of memory */
};

static pthread_mutex_t unjoined_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list unjoined = LIST_EMPTY_AT(unjoined);

static void *build(void *argument)
{
	struct rebuild *rebuild = argument;

	rebuild->error =
		rule_index_build(&rebuild->successor, rebuild->rules.rules, rebuild->rules.count);
	rule_array_clear(&rebuild->rules);
	atomic_store_explicit(&rebuild->built, true, memory_order_release);
	return NULL;
}

static int start_thread(struct rebuild *rebuild)
{
	int error;

	mutex_lock(&unjoined_lock);
	error = thread_start(&rebuild->thread, "rtally-rules", build, rebuild);
	if (!error)
		list_append(&unjoined, &rebuild->node);
	mutex_unlock(&unjoined_lock);
	return error;
}

/* The caller may be one of the program's threads, and must not be cancelled holding a lock. */
static void join_thread(struct rebuild *rebuild, const struct timespec *deadline)
{
	int cancel_state, error;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = deadline ? pthread_timedjoin_np(rebuild->thread, NULL, deadline)
			 : pthread_join(rebuild->thread, NULL);
	pthread_setcancelstate(cancel_state, NULL);
	if (error != ETIMEDOUT)
		list_remove(&rebuild->node);
}

struct rebuild *rebuild_start(const struct rule_index *index, size_t count)
{
	const struct key_shape *shape = rule_index_shape(index);
	struct rebuild *rebuild = calloc(1, sizeof(*rebuild));

	if (!rebuild)
		return NULL;
	rule_index_init(&rebuild->successor, shape);
	rebuild->rules.shape = rebuild->changes.shape = *shape;
	if (!rule_array_reserve(&rebuild->rules, count)) {
		rule_list_collect(&index->others, rule_index_collect(index, rebuild->rules.rules));
		rebuild->rules.count = count;
		if (!start_thread(rebuild))
			return rebuild;
	}
	rule_array_clear(&rebuild->rules);
	free(rebuild);
	return NULL;
}

void rebuild_destroy(struct rebuild *rebuild)
{
	if (!rebuild)
		return;
	mutex_lock(&unjoined_lock);
	if (list_is_linked(&rebuild->node))
		join_thread(rebuild, NULL);
	mutex_unlock(&unjoined_lock);
	rule_index_clear(&rebuild->successor);
	rule_array_clear(&rebuild->changes);
	free(rebuild);
}

void rebuild_log_change(struct rebuild *rebuild, const struct cls_rule *rule, bool removed)
{
	struct cls_rule *change = rule_array_add(&rebuild->changes, rule);

	if (change)
		change->removed = removed;
	else
		rebuild->lost_change = true;
}

int rebuild_advance(struct rebuild *rebuild, struct rule_index *index)
{
	size_t count = rebuild->changes.count;
	size_t end = MIN(rebuild->replayed + count - rebuild->seen + CHANGES_GAINED, count);

	rebuild->seen = count;
	if (!atomic_load_explicit(&rebuild->built, memory_order_acquire))
		return EAGAIN;
	if (rebuild->error || rebuild->lost_change)
		return ENOMEM;
	while (rebuild->replayed < end) {
		const struct cls_rule *change =
			rule_array_at(&rebuild->changes, rebuild->replayed++);

		if (change->removed)
			rule_index_remove(&rebuild->successor, change);
		else if (rule_index_insert(&rebuild->successor, change))
			return ENOMEM;
	}
	if (end < count)
		return EAGAIN;
	rule_index_clear(index);
	*index = rebuild->successor;
	rule_index_init(&rebuild->successor, rule_index_shape(index));
	return 0;
}

/*
 * These threads allocate under no lock, so a fork waits for their end: see util/fork_guard.h. Not
 * for ever, since the allocator's own handler may have run first and taken a lock that they need.
 */
static void before_fork(void)
{
	struct timespec deadline = fork_guard_deadline();
	struct list *node, *following;

	if (!fork_guard_prepare(&unjoined_lock))
		return;
	list_for_each_safe(node, following, &unjoined) {
		struct rebuild *rebuild = container_of(node, struct rebuild, node);

		if (!rebuild->held_up_fork)
			join_thread(rebuild, &deadline);
		rebuild->held_up_fork = true;
	}
}

static void after_fork_in_parent(void)
{
	fork_guard_parent(&unjoined_lock);
}

static void after_fork_in_child(void)
{
	fork_guard_child(&unjoined_lock);
	list_init(&unjoined);
}

__attribute__((constructor(FORK_ORDER_REBUILDS))) static void start_up(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
