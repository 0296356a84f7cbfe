/* The fabric's lock, and the journal that undoes what a dead holder left half done. */
#include <assert.h>
#include <errno.h>
#include <string.h>

#include "nic/fabric/layout.h"

/* Follows the saved bytes, so that the journal can be walked backwards. */
struct journal_trailer {
	fabric_ref field;
	uint32_t size;
};

static THREAD_LOCAL unsigned int lock_depth;

void fabric_mutex_init(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(mutex, &attributes);
	pthread_mutexattr_destroy(&attributes);
}

/* A kill falls between two instructions, so only the compiler's order matters. */
static void set_journal_end(uint32_t used)
{
	atomic_signal_fence(memory_order_seq_cst);
	atomic_store_explicit(&fabric->journal.used, used, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
}

void fabric_save(const void *field, size_t size)
{
	struct journal_trailer trailer = { fabric_ref_to(field), size };
	uint32_t start = atomic_load_explicit(&fabric->journal.used, memory_order_relaxed);
	uint32_t end = start + size + sizeof(trailer);

	assert(lock_depth && end <= FABRIC_JOURNAL_SIZE);
	memcpy(fabric->journal.entries + start, field, size);
	memcpy(fabric->journal.entries + start + size, &trailer, sizeof(trailer));
	set_journal_end(end);
}

/* Says whether the journal made sense. */
static bool roll_back(void)
{
	uint32_t end = fabric->journal.used, backed = fabric->heap.backed;

	while (end) {
		struct journal_trailer trailer;

		if (end < sizeof(trailer))
			return false;
		end -= sizeof(trailer);
		memcpy(&trailer, fabric->journal.entries + end, sizeof(trailer));
		if (trailer.size > end || (uint64_t)trailer.field + trailer.size > backed)
			return false;
		end -= trailer.size;
		memcpy((char *)fabric + trailer.field, fabric->journal.entries + end, trailer.size);
		set_journal_end(end);
	}
	return true;
}

bool fabric_recover_unused(void)
{
	fabric_mutex_init(&fabric->lock);
	fabric_follow_growth();
	if (!roll_back())
		return false;
	fabric->heap.retired = 0;
	return true;
}

void fabric_commit(void)
{
	do
		set_journal_end(0);
	while (fabric_recycle_one());
}

void fabric_lock(void)
{
	bool holder_died;

	if (lock_depth++)
		return;
	holder_died = pthread_mutex_lock(&fabric->lock) == EOWNERDEAD;
	fabric_follow_growth();
	if (holder_died) {
		roll_back();
		pthread_mutex_consistent(&fabric->lock);
	}
}

void fabric_unlock(void)
{
	if (lock_depth == 1) {
		fabric_commit();
		pthread_mutex_unlock(&fabric->lock);
	}
	lock_depth--;
}

void fabric_list_add(fabric_ref *head, struct fabric_node *node)
{
	struct fabric_node *next = fabric_at(*head);

	FABRIC_SET(*node, ((struct fabric_node){ .next = *head, .back = fabric_ref_to(head) }));
	if (next)
		FABRIC_SET(next->back, fabric_ref_to(&node->next));
	FABRIC_SET(*head, fabric_ref_to(node));
}

void fabric_list_remove(struct fabric_node *node)
{
	struct fabric_node *next = fabric_at(node->next);
	fabric_ref *back = (fabric_ref *)((char *)fabric + node->back);

	if (next)
		FABRIC_SET(next->back, node->back);
	FABRIC_SET(*back, node->next);
}
