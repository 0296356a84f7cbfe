/* Reading a shared-memory link's ring, and delivering its records. */
#include "nic/engine/link/capture.h"
#include "nic/engine/link/shm.h"
#include "nic/fabric/records.h"

/* So that one busy peer starves neither other peers nor the program. */
#define RECORDS_PER_TURN 64

static enum rx_result deliver_frame(struct shm_link *shm, const struct shm_record *record,
				    bool may_wait)
{
	struct engine *engine = shm->link.engine;
	struct rx_frame rx = {
		.to = record->frame,
		.data = record->data,
		.length = ring_record_size(&record->ring) - sizeof(*record),
		.may_wait = may_wait,
	};
	enum rx_result result;

	rx.to.lossless &= !shm->rings->broken;
	result = engine->links->receiver.frame(engine, &rx);
	if (unlikely(engine->capture) && result == RX_DONE && rx.to.number >= FIRST_QP_NUMBER &&
	    !rx.to.outgoing && (rx.to.injected || !shm->link.shares_capture)) {
		capture_add(engine, rx.to.device, true, rx.data, rx.length);
		capture_flush(engine);
	}
	return result;
}

static enum rx_result deliver_forwarded(struct shm_link *shm, const struct shm_record *record)
{
	struct link *gateway = shm->link.engine->links->gateway;

	if (gateway)
		gateway->ops->take_forwarded(gateway, record->data,
					     ring_record_size(&record->ring) - sizeof(*record));
	return RX_DONE;
}

enum rx_result shm_deliver(struct shm_link *shm, const struct shm_record *record, bool may_wait)
{
	struct rx_packet rx = {
		.link = &shm->link,
		.packet = &record->packet,
		.data = (const uint8_t *)record + packet_data_offset(&record->packet),
		/* A program cannot repost while it is sending to itself. */
		.may_wait = may_wait && shm->process != this_process,
	};
	enum rx_result result;

	if (record->type == RECORD_FRAME)
		return deliver_frame(shm, record, may_wait);
	if (unlikely(record->type == RECORD_FORWARDED))
		return deliver_forwarded(shm, record);
	if (unlikely(record->type == RECORD_DELAYED_PACKET))
		rx.delay = (const void *)((const char *)record + ring_record_size(&record->ring) -
					  sizeof(*rx.delay));
	if (ends_plain_write(rx.packet) && shm->process != this_process)
		busy_poll_note_received_write(&shm->link.engine->busy_poll);
	if (!(packet_traits(rx.packet) & IS_READ))
		return shm->link.engine->links->receiver.packet(&rx);
	rx.read_offset = shm->read_offset;
	result = shm->link.engine->links->receiver.packet(&rx);
	shm->read_offset = result == RX_BUSY ? rx.read_offset : 0;
	return result;
}

/* Stops after one ring's worth, which covers all that had arrived when it was called. */
void shm_receive_all_responses(struct shm_link *shm)
{
	uint32_t start = shm->in.position;
	const struct shm_record *record;

	while (shm->in.position - start < shm->in.size && (record = ring_peek(&shm->in))) {
		shm_deliver(shm, record, false);
		ring_consume(&shm->in);
	}
	if (shm->in.position != start)
		shm_wake_peer_at_unlock(shm);
}

/* Returns false if the request has to stay in the ring. */
static bool take_request(struct shm_link *shm, const struct shm_record *record)
{
	struct shm_link *reverse = shm_link_find(shm->link.engine->links, shm->peer);
	enum rx_result result = RX_NO_BUFFER;

	/*
	 * The peer's responses come through another ring. Those that it sent before this request
	 * must be seen first, or a reply could complete before the send that it replies to.
	 */
	if (reverse && ring_peek(&reverse->in))
		shm_receive_all_responses(reverse);
	if (likely(list_is_empty(&shm->backlogs)) || !backlog_holds_qp_of(shm, record))
		result = shm_deliver(shm, record, true);
	return likely(result == RX_DONE) || (result == RX_NO_BUFFER && backlog_add(shm, record));
}

bool shm_receive(struct shm_link *shm)
{
	uint32_t start = shm->in.position, read_offset = shm->read_offset;
	const struct shm_record *record;

	for (unsigned int taken = 0; (record = ring_peek(&shm->in)); taken++) {
		ring_prefetch_after(&shm->in, &record->ring);
		if (taken == RECORDS_PER_TURN || shm->in.position - start >= shm->in.size / 2 ||
		    (!shm->is_requester && !take_request(shm, record))) {
			shm->link.engine->links->work_left_over = true;
			break;
		}
		if (shm->is_requester)
			shm_deliver(shm, record, false);
		ring_consume(&shm->in);
	}
	if (shm->in.position == start)
		return shm->read_offset != read_offset;
	shm_wake_peer_at_unlock(shm);
	return true;
}
