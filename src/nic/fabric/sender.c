#include "nic/fabric/sender.h"

#include "nic/fabric/layout.h"
#include "nic/util/futex.h"
#include "nic/util/log.h"

/* A process that takes longer is taken to be stopped, and its frames as not yet sent. */
#define PATIENCE (2 * SECOND)
#define LIVENESS_PERIOD (2 * MILLISECOND)

bool senders_exist(void)
{
	return __atomic_load_n(&fabric->devices[0].resources[RESOURCE_SENDER].count,
			       __ATOMIC_ACQUIRE);
}

static struct sender_record *other_sender_from(uint32_t id)
{
	struct sender_record *sender = resource_from(RESOURCE_SENDER, 0, id);

	if (sender && member_in_slot(sender->resource.owner) == member_self)
		return resource_from(RESOURCE_SENDER, 0, sender->resource.id + 1);
	return sender;
}

/* Drops the lock while it sleeps, so the record may go. */
static void await_answer(uint32_t id, uint32_t question)
{
	uint64_t deadline = now_ns() + PATIENCE;
	struct sender_record *sender;

	while ((sender = resource_find(RESOURCE_SENDER, 0, id)) && !sender->stalled) {
		struct member *owner = member_in_slot(sender->resource.owner);
		uint32_t answered = sender->answered;

		if ((int32_t)(answered - question) >= 0)
			return;
		if (!member_is_alive(owner)) {
			member_reap_dead();
		} else if (now_ns() > deadline) {
			nic_log("process %d does not answer: frames in its send queues are not "
				"counted yet",
				owner->pid);
			sender->stalled = true;
		} else {
			fabric_unlock();
			futex_wait(&sender->answered, answered, LIVENESS_PERIOD);
			fabric_lock();
		}
	}
}

void senders_wait(void)
{
	struct sender_record *sender;
	uint32_t id;

	fabric_lock();
	for (id = 0; (sender = other_sender_from(id)); id = sender->resource.id + 1) {
		sender->asked++;
		member_wake(member_in_slot(sender->resource.owner), true);
	}
	for (id = 0; (sender = other_sender_from(id)); id++) {
		id = sender->resource.id;
		await_answer(id, sender->asked);
	}
	fabric_unlock();
}

void sender_answer(struct sender_record *sender, uint32_t asked)
{
	if (likely(asked == atomic_load_explicit(&sender->answered, memory_order_relaxed)))
		return;
	sender->answered = asked;
	sender->stalled = false;
	futex_wake(&sender->answered);
}
