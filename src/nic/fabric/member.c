#include "nic/fabric/member.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "nic/fabric/layout.h"
#include "nic/fabric/run.h"
#include "nic/util/futex.h"
#include "nic/util/log.h"

struct member *member_self;

static size_t stats_size(void)
{
	return fabric->device_count * sizeof(member_self->stats[0]);
}

struct member *member_in_slot(unsigned int slot)
{
	return fabric_at(fabric->members[slot]);
}

struct member *member_next(const struct member *member)
{
	for (unsigned int slot = member ? member->slot + 1 : 0; slot < fabric->member_slots;
	     slot++) {
		if (member_in_slot(slot)->joined)
			return member_in_slot(slot);
	}
	return NULL;
}

/* Returns whether the mutex was taken, which it can be only if no live member holds it. */
static bool take_presence(struct member *member)
{
	int error = pthread_mutex_trylock(&member->presence);

	if (error == EOWNERDEAD)
		pthread_mutex_consistent(&member->presence);
	return !error || error == EOWNERDEAD;
}

bool member_is_alive(struct member *member)
{
	if (member == member_self || !take_presence(member))
		return true;
	pthread_mutex_unlock(&member->presence);
	return false;
}

static void release(struct member *member)
{
	for (unsigned int type = 0; type < RESOURCE_TYPE_COUNT; type++) {
		while (member->resources[type]) {
			resource_remove(fabric_at(member->resources[type]));
			fabric_commit();
		}
	}
	stats_bequeath(member);
	FABRIC_SET(member->joined, false);
	fabric_commit();
}

void member_reap_dead(void)
{
	fabric_lock();
	for (struct member *member = member_next(NULL); member; member = member_next(member)) {
		if (!member_is_alive(member))
			release(member);
	}
	fabric_unlock();
}

static int find_free_record(struct member **found)
{
	unsigned int slot;
	struct member *member;

	for (slot = 0; slot < fabric->member_slots; slot++) {
		*found = member_in_slot(slot);
		if (!(*found)->joined)
			return 0;
	}
	if (slot == FABRIC_MAX_MEMBERS)
		return nic_refuse(EUSERS, "the fabric has its limit of %u processes", slot);

	member = fabric_alloc(align_up(sizeof(*member) + stats_size(), CACHE_LINE));
	if (!member)
		return ENOSPC;
	member->slot = slot;
	fabric_mutex_init(&member->presence);
	FABRIC_SET(fabric->members[slot], fabric_ref_to(member));
	FABRIC_SET(fabric->member_slots, slot + 1);
	fabric_commit();
	*found = member;
	return 0;
}

static void read_command(char *command, size_t size)
{
	int fd = sys_open("/proc/self/comm", O_RDONLY, 0);

	memset(command, 0, size);
	if (fd < 0)
		return;
	sys_read(fd, command, size - 1);
	sys_close(fd);
	command[strcspn(command, "\n")] = '\0';
}

/* Until `joined` is set nobody looks at the record, so only that needs the journal. */
static void occupy(struct member *member)
{
	/* To block here would look like an inverted lock order to a user's ThreadSanitizer. */
	while (!take_presence(member))
		sched_yield();
	member->generation++;
	member->pid = getpid();
	member->run = run_inherited();
	member->rest = MEMBER_AWAKE;
	member->link_changes = 0;
	member->follows_faults = false;
	read_command(member->command, sizeof(member->command));
	memset((void *)member->stats, 0, stats_size());
	FABRIC_SET(member->joined, true);
	member_self = member;
}

int member_join(void)
{
	struct member *member;
	int error;

	fabric_lock();
	member_reap_dead();
	error = find_free_record(&member);
	if (!error)
		occupy(member);
	fabric_unlock();
	return error;
}

void member_leave(void)
{
	fabric_lock();
	release(member_self);
	pthread_mutex_unlock(&member_self->presence);
	member_self = NULL;
	fabric_unlock();
}

void member_wake(struct member *member, bool urgent)
{
	uint32_t rest;

	/* Pairs with the sleeper, who sets `rest` and then looks for work once more. */
	atomic_thread_fence(memory_order_seq_cst);
	rest = atomic_load_explicit(&member->rest, memory_order_relaxed);
	if (rest == MEMBER_AWAKE || (rest == MEMBER_DOZING && !urgent))
		return;
	/* Killed between a store and a call, it would leave a sleeper that passes for awake. */
	futex_set_and_wake(&member->rest, MEMBER_AWAKE);
}

void member_await_invalidations(const struct member *member)
{
	uint64_t since = member->invalidating_since;

	/* The member may have been stopped or killed at that very moment. */
	while (since && member->invalidating_since == since && now_ns() - since < SECOND)
		sched_yield();
}
