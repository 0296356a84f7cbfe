/* Writing completions, and the events that they raise. */
#include "nic/engine/engine.h"
#include "nic/engine/queues.h"
#include "nic/util/clock.h"

#define INDEX_MASK 0xffffffu
#define ARMING_POLL_INTERVAL (10 * MILLISECOND)

uint32_t completion_queue_waiting(const struct completion_queue *cq)
{
	return (cq->produced - cq->ops->consumed(cq)) & INDEX_MASK;
}

static void notify_if_armed(struct completion_queue *cq, bool solicited)
{
	enum cq_arming arming = cq->ops->arming(cq);

	/* DPDK arms with a plain store, which may come just too late for this entry. */
	if (arming == CQ_NOT_ARMED && !cq->arming_is_announced &&
	    !timer_is_running(&cq->arming_poll))
		timer_start(&cq->arming_poll, ARMING_POLL_INTERVAL);
	if (arming == CQ_NOT_ARMED || (arming == CQ_ARMED_SOLICITED && !solicited))
		return;
	cq->ops->disarm(cq);
	cq->produced_when_notified = cq->produced;
	completion_queue_retire(cq);
	cq->notify(cq->events.object);
}

/* As on hardware, entries that the program has not seen count as new, but only once. */
static void notify_of_waiting(struct completion_queue *cq)
{
	uint32_t waiting = completion_queue_waiting(cq);

	if (waiting && cq->produced != cq->produced_when_notified)
		notify_if_armed(cq, cq->produced - cq->last_solicited < waiting);
}

static void poll_arming(struct timer *timer)
{
	notify_of_waiting(container_of(timer, struct completion_queue, arming_poll));
}

void completion_queue_init(struct completion_queue *cq, const struct completion_queue_ops *ops)
{
	cq->ops = ops;
	timer_init(&cq->arming_poll, poll_arming);
}

unsigned int completion_queue_room(struct completion_queue *cq, unsigned int wanted)
{
	if (unlikely(cq->overrun))
		return 0;
	if (unlikely(cq->room < wanted)) {
		/* DPDK counts what it has taken in 16 bits, which is enough for hardware too. */
		uint32_t waiting = completion_queue_waiting(cq) & (2 * cq->capacity - 1);

		cq->room = cq->capacity - (cq->ignore_overrun ? 0 : MIN(waiting, cq->capacity));
	}
	return MIN(wanted, cq->room);
}

static void note_written(struct completion_queue *cq, unsigned int count, bool solicited)
{
	cq->room -= count;
	cq->produced += count;
	if (solicited)
		cq->last_solicited = cq->produced;
	if (cq->notify)
		notify_if_armed(cq, solicited);
}

bool completion_queue_push(struct completion_queue *cq, const struct completion *completion)
{
	bool solicited =
		completion->status != IBV_WC_SUCCESS || (completion->flags & WORK_SOLICITED);

	if (unlikely(cq->overrun))
		return false;
	if (unlikely(!completion_queue_room(cq, 1))) {
		cq->overrun = true;
		event_raise(&cq->events, IBV_EVENT_CQ_ERR);
		return false;
	}
	cq->ops->write(cq, completion);
	note_written(cq, 1, solicited);
	return true;
}

void completion_queue_push_frames(struct completion_queue *cq, const struct completion *first,
				  const struct frame_report *const *frames, unsigned int count)
{
	cq->ops->write_frames(cq, first, frames, count);
	note_written(cq, count, false);
}

void completion_queue_armed(struct completion_queue *cq)
{
	if (!cq->notify)
		return;
	cq->arming_is_announced = true;
	notify_of_waiting(cq);
	if (!cq->awaited && cq->ops->arming(cq) != CQ_NOT_ARMED) {
		cq->awaited = true;
		engine_await(true);
	}
}

void completion_queue_retire(struct completion_queue *cq)
{
	timer_cancel(&cq->arming_poll);
	if (cq->awaited)
		engine_await(false);
	cq->awaited = false;
}
