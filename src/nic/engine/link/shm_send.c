/* Sending on a shared-memory link, and waiting for room on it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "nic/engine/link/shm.h"

#define HEADER_SIZE sizeof(struct shm_record)

static struct shm_link *to_shm(struct link *link)
{
	return container_of(link, struct shm_link, link);
}

static bool wake_peer(struct tasklet *tasklet)
{
	struct shm_link *shm = container_of(tasklet, struct shm_link, wake_peer);
	_Atomic bool *waiting = &shm->in.ring->writer_waiting;
	bool made_room;

	/* Pairs with a writer that sets `writer_waiting` and then looks for room once more. */
	atomic_thread_fence(memory_order_seq_cst);
	made_room = *waiting && atomic_exchange(waiting, false);
	/* A responder that waits for room may not be polling a CQ, so its wake-up is urgent. */
	if (unlikely(made_room))
		process_wake(shm->process, shm->urgent || shm->is_requester);
	else if (shm->sent)
		process_wake_after_fence(shm->process, shm->urgent && !shm->process->busy_polling);
	shm->sent = shm->urgent = false;
	return false;
}

void shm_wake_peer_at_unlock(struct shm_link *shm)
{
	tasklet_queue(&shm->link.engine->at_unlock, &shm->wake_peer);
}

static struct shm_record *reserve_record(struct shm_link *shm, uint32_t size)
{
	struct shm_record *record = ring_reserve(&shm->out, size);
	struct ring *ring = shm->out.ring;

	if (likely(record))
		return record;
	/* A peer that has read anything since the last check is no longer stalled. */
	shm->link.stalled &= ring->consumed == shm->last_consumed;
	if (shm->rings->broken)
		ring->consumed = shm->out.position; /* nobody is left to read it */
	else if (!ring->writer_waiting)
		ring->writer_waiting = true;
	/* Pairs with the reader, who makes room and then looks at `writer_waiting`. */
	atomic_thread_fence(memory_order_seq_cst);
	return ring_reserve(&shm->out, size);
}

static struct shm_record *reserve_in_turn(struct shm_link *shm, uint32_t size)
{
	bool others_first = !list_is_empty(&shm->overflow) ||
			    (!list_is_empty(&shm->waiters) && !shm->serving_waiters);

	return unlikely(others_first) ? NULL : reserve_record(shm, size);
}

static struct shm_record *reserved_record(const struct shm_link *shm)
{
	return (struct shm_record *)ring_record_at(&shm->out, shm->out.position);
}

static void commit(struct shm_link *shm, uint32_t size, bool urgent)
{
	ring_commit(&shm->out, size);
	shm->link.position = shm->out.position;
	if (shm->process == this_process) {
		shm->link.engine->loopback_pending = true;
		return;
	}
	shm->sent = true;
	shm->urgent |= urgent;
	shm_wake_peer_at_unlock(shm);
}

static uint32_t record_size_for(const struct packet *packet)
{
	return packet_data_offset(packet) + packet_data_size(packet);
}

static uint32_t delay_offset(const struct packet *response)
{
	return align_up(record_size_for(response), _Alignof(struct response_delay));
}

static void *reserve(struct link *link, const struct packet *packet)
{
	struct shm_link *shm = to_shm(link);
	struct shm_record *record = reserve_in_turn(
		shm, shm->is_requester ? record_size_for(packet)
				       : delay_offset(packet) + sizeof(struct response_delay));

	if (unlikely(!record))
		return NULL;
	return packet_data_offset(packet) == HEADER_SIZE ? shm->short_data
							 : (uint8_t *)record + CACHE_LINE;
}

/* The reader is polling the first cache line, so that is written last, in one go, and never read.
 */
static struct shm_record *write_first_line(struct shm_link *shm, enum shm_record_type type,
					   const struct packet *packet)
{
	struct shm_record *record = reserved_record(shm);

	record->type = type;
	record->packet = *packet;
	memcpy(record->data, shm->short_data, sizeof(shm->short_data));
	return record;
}

/* Whether the packet causes no completion at its receiver, which therefore may not be polling. */
static bool is_one_sided(const struct packet *packet)
{
	return !(packet_traits(packet) & (IS_SEND | HAS_IMMEDIATE | IS_RESPONSE));
}

static void send_packet(struct link *link, const struct packet *packet)
{
	struct busy_poll *busy_poll = &link->engine->busy_poll;

	if (unlikely(busy_poll->got_write) && ends_plain_write(packet))
		busy_poll_note_reply(busy_poll);
	write_first_line(to_shm(link), RECORD_PACKET, packet);
	commit(to_shm(link), record_size_for(packet), is_one_sided(packet));
}

static void send_delayed(struct link *link, const struct packet *response,
			 const struct response_delay *delay)
{
	struct shm_record *record = write_first_line(to_shm(link), RECORD_DELAYED_PACKET, response);

	memcpy((uint8_t *)record + delay_offset(response), delay, sizeof(*delay));
	commit(to_shm(link), delay_offset(response) + sizeof(*delay), false);
}

/* Skips the ring's size word, which would publish the record. */
static void fill_record(struct shm_record *record, const struct shm_record *header, uint32_t offset,
			const void *data, uint32_t size)
{
	memcpy(&record->type, &header->type, HEADER_SIZE - offsetof(struct shm_record, type));
	memcpy((uint8_t *)record + offset, data, size);
}

static int enqueue_record(struct shm_link *shm, struct link_sender *sender,
			  const struct shm_record *header, const void *data, uint32_t size)
{
	uint32_t offset =
		header->type == RECORD_FRAME ? HEADER_SIZE : packet_data_offset(&header->packet);
	struct queued_record *queued;
	struct shm_record *copy;

	if (shm->link.stalled && !sender->lossless)
		return ENOBUFS;
	queued = malloc(sizeof(*queued) + offset + size);
	if (!queued) {
		sender->out_of_memory = true;
		return ENOMEM;
	}
	copy = (struct shm_record *)queued->record;
	atomic_init(&copy->ring.size, offset + size);
	fill_record(copy, header, offset, data, size);
	queued->sender = sender;
	sender->queued++;
	list_append(&shm->overflow, &queued->node);
	engine_needs_turn(shm->link.engine);
	return 0;
}

static int enqueue(struct link *link, struct link_sender *sender, const struct packet *packet,
		   const void *data)
{
	const struct shm_record header = { .type = RECORD_PACKET, .packet = *packet };

	return enqueue_record(to_shm(link), sender, &header, data, packet_data_size(packet));
}

int links_send_frame(struct engine *engine, struct link_sender *sender, struct peer peer,
		     const struct frame_destination *to, const void *data, uint32_t length)
{
	struct shm_record header = { .type = RECORD_FRAME, .frame = *to };
	struct shm_link *shm = shm_link_find(engine->links, peer);
	int error = likely(shm) ? 0 : shm_link_open(engine, peer, &shm);
	struct shm_record *record;

	if (unlikely(error)) {
		sender->out_of_memory |= error != ESRCH;
		return error;
	}
	header.frame.injected = sender->injects;
	record = reserve_in_turn(shm, HEADER_SIZE + length);
	if (unlikely(!record))
		return enqueue_record(shm, sender, &header, data, length);
	fill_record(record, &header, HEADER_SIZE, data, length);
	commit(shm, HEADER_SIZE + length, false);
	return 0;
}

bool links_forward(struct engine *engine, struct peer peer, const void *data, uint32_t size)
{
	const struct shm_record header = { .type = RECORD_FORWARDED };
	struct shm_link *shm = shm_link_find(engine->links, peer);
	struct shm_record *record;

	if (!shm && shm_link_open(engine, peer, &shm))
		return false;
	record = reserve_in_turn(shm, HEADER_SIZE + size);
	if (!record)
		return false;
	fill_record(record, &header, HEADER_SIZE, data, size);
	commit(shm, HEADER_SIZE + size, true);
	return true;
}

static void release_sender(struct engine *engine, struct queued_record *queued)
{
	struct link_sender *sender = queued->sender;

	queued->sender = NULL;
	if (sender && --sender->queued == 0 && sender->tasklet.run)
		tasklet_queue(&engine->scheduled, &sender->tasklet);
}

void shm_release_senders(struct shm_link *shm, const struct link_sender *only)
{
	struct list *node;

	list_for_each(node, &shm->overflow) {
		struct queued_record *queued = queued_record_at(node);

		if (only ? queued->sender == only : queued->sender && !queued->sender->lossless)
			release_sender(shm->link.engine, queued);
	}
}

void shm_drop_overflow(struct shm_link *shm, bool out_of_memory)
{
	struct list *node, *following;

	list_for_each_safe(node, following, &shm->overflow) {
		struct queued_record *queued = queued_record_at(node);

		if (queued->sender)
			queued->sender->out_of_memory |= out_of_memory;
		release_sender(shm->link.engine, queued);
		free(queued);
	}
	list_init(&shm->overflow);
}

static bool send_overflow(struct shm_link *shm)
{
	struct list *node, *following;
	bool sent = false;

	list_for_each_safe(node, following, &shm->overflow) {
		struct queued_record *queued = queued_record_at(node);
		const struct shm_record *copy = (const struct shm_record *)queued->record;
		uint32_t size = ring_record_size(&copy->ring);
		struct shm_record *record = reserve_record(shm, size);

		if (!record)
			break;
		fill_record(record, copy, HEADER_SIZE, copy->data, size - HEADER_SIZE);
		commit(shm, size, copy->type == RECORD_PACKET && is_one_sided(&copy->packet));
		release_sender(shm->link.engine, queued);
		list_remove(node);
		free(queued);
		sent = true;
	}
	return sent;
}

static void wait_for_room(struct link *link, struct link_sender *sender)
{
	struct shm_link *shm = to_shm(link);

	list_remove(&sender->tasklet.node);
	list_append(&shm->waiters, &sender->tasklet.node);
	/* Wake the progress thread: the program may stop polling. */
	if (shm->waiters.next == &sender->tasklet.node && !shm->serving_waiters) {
		shm->turn_start = shm->out.position;
		engine_needs_turn(link->engine);
	}
}

static bool serve_waiters(struct shm_link *shm)
{
	bool worked = false, full = false;

	shm->serving_waiters = true;
	while (!full && !list_is_empty(&shm->waiters)) {
		struct tasklet *first = tasklet_dequeue(&shm->waiters);

		worked |= first->run(first);
		full = shm->waiters.prev == &first->node;
		/* A sender that blocks again stays first until it has sent a ring's worth. */
		if (full && shm->out.position - shm->turn_start < shm->out.size) {
			list_remove(&first->node);
			list_append(shm->waiters.next, &first->node);
		} else {
			shm->turn_start = shm->out.position;
		}
	}
	shm->serving_waiters = false;
	return worked;
}

bool shm_send_waiting(struct shm_link *shm)
{
	bool worked = send_overflow(shm);

	return serve_waiters(shm) || worked;
}

/* A responder writes its responses before it consumes the request, so none can follow that. */
static bool in_flight(struct link *link, uint32_t position)
{
	struct shm_link *shm = to_shm(link);
	uint32_t consumed = atomic_load_explicit(&shm->out.ring->consumed, memory_order_acquire);

	shm_receive_all_responses(shm);
	return !shm->rings->broken && position - consumed - 1 < shm->out.position - consumed;
}

void shm_init_sending(struct shm_link *shm)
{
	static const struct link_ops ops = {
		.reserve = reserve,
		.send = send_packet,
		.send_delayed = send_delayed,
		.wait = wait_for_room,
		.enqueue = enqueue,
		.in_flight = in_flight,
	};

	shm->link.ops = &ops;
	tasklet_init(&shm->wake_peer, wake_peer);
	list_init(&shm->overflow);
	list_init(&shm->waiters);
}
