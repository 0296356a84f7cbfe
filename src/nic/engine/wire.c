#include "nic/engine/wire.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "nic/engine/progress.h"
#include "nic/engine/qp.h"
#include "nic/engine/steering/raw.h"
#include "nic/engine/transport/transport.h"

/* Small enough that the receiver copies one part out while the sender copies the next in. */
#define LARGEST_PART 32768
#define MESSAGES_PER_TURN 64
#define CHECKS_UNTIL_STALLED (2 * SECOND / PEER_CHECK_INTERVAL)

struct waiting_request {
	struct list node;
	uint32_t payload_size;
	_Alignas(struct message) uint8_t message[];
};

static struct wire *outgoing[FABRIC_MAX_MEMBERS];
static struct list wires = LIST_EMPTY_AT(wires);
static struct list to_wake = LIST_EMPTY_AT(to_wake);
static uint32_t link_changes_seen;
static uint64_t next_link_attempt;
static uint32_t shortages;
static bool be_patient;
static bool work_left_over;
static bool loopback_work;

static struct wire *wire_at(struct list *node)
{
	return container_of(node, struct wire, node);
}

static void add_wire(struct wire *wire, struct peer peer, bool is_sender)
{
	static struct ring_record nothing;
	static struct link no_link;

	wire->peer = peer;
	wire->member = member_in_slot(peer.slot);
	wire->is_sender = is_sender;
	wire->link = &no_link;
	wire->in = wire->out = (struct ring_cursor){ &no_link.requests, (char *)&nothing, 0, 0, 0 };
	list_init(&wire->to_wake);
	list_init(&wire->waiting);
	list_init(&wire->overflow);
	list_append(&wires, &wire->node);
}

static void adopt(struct wire *wire, struct link_end *end)
{
	struct link *link = fabric_at(end->link);

	wire->end = end;
	wire->link = link;
	wire->out = ring_open(end->is_sender ? &link->requests : &link->responses);
	wire->in = ring_open(end->is_sender ? &link->responses : &link->requests);
	wire->part_size = MIN(wire->out.size / 4, LARGEST_PART);
	end->noticed = true;
}

/* Takes up the links that other members have opened to this one. */
static void notice_new_links(void)
{
	uint32_t changes = member_self->link_changes;
	fabric_ref ref;

	fabric_lock();
	for (ref = member_self->resources[RESOURCE_LINK_END]; ref;) {
		struct link_end *end = fabric_at(ref);

		if (!end->noticed) {
			struct wire *wire = calloc(1, sizeof(*wire));

			if (!wire)
				break;
			add_wire(wire, (struct peer){ end->peer_generation, end->peer }, false);
			adopt(wire, end);
		}
		ref = end->resource.owned.next;
	}
	fabric_unlock();
	if (!ref)
		link_changes_seen = changes;
}

static void close_wire(struct wire *wire)
{
	struct list *node, *following;

	if (outgoing[wire->peer.slot] == wire)
		outgoing[wire->peer.slot] = NULL;
	list_for_each_safe(node, following, &wire->overflow)
		free(container_of(node, struct waiting_request, node));
	qps_release_line(wire);
	list_remove(&wire->node);
	list_remove(&wire->to_wake);
	if (wire->end) {
		fabric_lock();
		resource_remove(&wire->end->resource);
		fabric_unlock();
	}
	free(wire);
}

/* Says whether the wire has a link now or may get one later. If not, it is closed. */
static bool seek_link(struct wire *wire)
{
	struct link_end *end;
	int error = ESRCH;

	fabric_lock();
	if (wire->member->joined && wire->member->generation == wire->peer.generation)
		error = link_open(wire->member, &end);
	fabric_unlock();
	if (!error)
		adopt(wire, end);
	else if (error == EAGAIN)
		next_link_attempt = now_ns() + LINK_RETRY_INTERVAL;
	else
		close_wire(wire);
	shortages += error == ENOSPC;
	return !error || error == EAGAIN;
}

static struct wire *open_wire(struct peer peer)
{
	struct wire *wire = peer.generation ? calloc(1, sizeof(*wire)) : NULL;

	shortages += peer.generation && !wire;
	if (!wire)
		return NULL;
	add_wire(wire, peer, true);
	if (!seek_link(wire))
		return NULL;
	outgoing[peer.slot] = wire;
	/* The thread has a peer to watch now. */
	engine_needs_turn();
	return wire;
}

struct wire *wire_to(struct peer peer)
{
	struct wire *wire = outgoing[peer.slot];

	if (likely(wire && wire->peer.generation == peer.generation))
		return wire;
	return open_wire(peer);
}

static void tell_peer(struct wire *wire)
{
	if (!list_is_linked(&wire->to_wake))
		list_append(&to_wake, &wire->to_wake);
}

static struct message *reserve(struct wire *wire, uint32_t payload_size)
{
	uint32_t size = sizeof(struct message) + payload_size;
	struct message *message = ring_reserve(&wire->out, size);
	struct ring *ring = wire->out.ring;

	if (likely(message))
		return message;
	if (wire->link->broken)
		ring->consumed = wire->out.position; /* nobody is left to read it */
	else if (!ring->writer_waiting)
		ring->writer_waiting = true;
	return ring_reserve(&wire->out, size);
}

struct message *wire_reserve(struct wire *wire, uint32_t payload_size)
{
	bool others_first = !list_is_empty(&wire->overflow) ||
			    (!list_is_empty(&wire->waiting) && !wire->serving_line);

	return others_first ? NULL : reserve(wire, payload_size);
}

void wire_send(struct wire *wire, uint32_t payload_size, bool urgent)
{
	ring_commit(&wire->out, sizeof(struct message) + payload_size);
	if (wire_is_loopback(wire)) {
		loopback_work = true;
		return;
	}
	wire->sent = true;
	wire->urgent |= urgent;
	tell_peer(wire);
}

static void copy_message(struct message *to, const struct message *header, const void *payload,
			 uint32_t payload_size)
{
	/* All but the ring's own word, which would publish it. */
	memcpy(&to->type, &header->type, sizeof(*header) - offsetof(struct message, type));
	memcpy(to->payload, payload, payload_size);
}

int wire_send_copy(struct wire *wire, const struct message *header, const void *payload,
		   uint32_t payload_size)
{
	struct message *message = wire_reserve(wire, payload_size);
	struct waiting_request *request;

	if (likely(message)) {
		copy_message(message, header, payload, payload_size);
		wire_send(wire, payload_size, false);
		return 0;
	}
	if (wire_is_stalled(wire))
		return ENOBUFS;
	request = malloc(sizeof(*request) + sizeof(*header) + payload_size);
	if (!request) {
		shortages++;
		return ENOMEM;
	}
	request->payload_size = payload_size;
	copy_message((struct message *)request->message, header, payload, payload_size);
	list_append(&wire->overflow, &request->node);
	engine_needs_turn();
	return 0;
}

static bool send_overflow(struct wire *wire)
{
	struct list *node, *following;
	bool sent = false;

	list_for_each_safe(node, following, &wire->overflow) {
		struct waiting_request *request = container_of(node, struct waiting_request, node);
		const struct message *copy = (const struct message *)request->message;
		struct message *message = reserve(wire, request->payload_size);

		if (!message)
			break;
		copy_message(message, copy, copy->payload, request->payload_size);
		wire_send(wire, request->payload_size, false);
		list_remove(node);
		free(request);
		sent = true;
	}
	return sent;
}

static bool take_message(struct wire *wire, const struct message *message)
{
	switch (message->type) {
	case MESSAGE_FRAME:
		return raw_receive(wire, message);
	case MESSAGE_DATAGRAM:
		return datagram_receive(wire, message);
	default:
		if (!wire->is_sender)
			return responder_receive(wire, message);
		requester_receive(message);
		return true;
	}
}

static bool take_messages(struct wire *wire)
{
	uint32_t start = wire->in.position;
	const struct message *message;
	unsigned int taken = 0;

	while ((message = ring_peek(&wire->in))) {
		if (taken == MESSAGES_PER_TURN || wire->in.position - start >= wire->in.size / 2 ||
		    !take_message(wire, message)) {
			work_left_over = true;
			break;
		}
		ring_consume(&wire->in);
		taken++;
	}
	if (wire->in.position == start)
		return false;
	tell_peer(wire);
	return true;
}

/* All that a peer sent before it went is still delivered. */
static void close_if_finished(struct wire *wire)
{
	struct peer peer = wire->peer;
	bool was_outgoing = wire->is_sender;

	if (ring_peek(&wire->in))
		return;
	close_wire(wire);
	if (was_outgoing)
		qps_lose_peer(peer);
}

/* Answers are written before their requests count as read, so none is still to come. */
static void close_idle_wires(void)
{
	struct list *node, *following;

	list_for_each_safe(node, following, &wires) {
		struct wire *wire = wire_at(node);

		if (wire->is_sender && wire->link->size_class == LINK_SMALLEST &&
		    !wire->link->broken && list_is_empty(&wire->overflow) &&
		    list_is_empty(&wire->waiting) && ring_is_drained(&wire->out) &&
		    !ring_peek(&wire->in))
			close_wire(wire);
	}
}

bool wires_receive(void)
{
	struct list *node, *following;
	bool worked = false;

	if (unlikely(member_self->link_changes != link_changes_seen)) {
		notice_new_links();
		if (atomic_exchange(&member_self->links_recalled, false))
			close_idle_wires();
	}
	work_left_over = loopback_work = false;
	list_for_each_safe(node, following, &wires) {
		struct wire *wire = wire_at(node);

		if (unlikely(!wire->end)) {
			work_left_over = true;
			if (now_ns() < next_link_attempt || !seek_link(wire))
				continue;
		}
		worked |= take_messages(wire);
		if (unlikely(!list_is_empty(&wire->overflow)))
			worked |= send_overflow(wire);
		if (!list_is_empty(&wire->waiting))
			worked |= qps_serve_line(wire);
		if (unlikely(wire->link->broken))
			close_if_finished(wire);
	}
	if (work_left_over && worked)
		engine_needs_turn();
	return worked;
}

void wires_wake_peers(void)
{
	if (list_is_empty(&to_wake))
		return;
	/* Pairs with a writer that sets `writer_waiting` and then looks for room once more. */
	atomic_thread_fence(memory_order_seq_cst);
	while (!list_is_empty(&to_wake)) {
		struct wire *wire = container_of(to_wake.next, struct wire, to_wake);
		_Atomic bool *waiting = &wire->in.ring->writer_waiting;
		bool made_room = *waiting && atomic_exchange(waiting, false);

		/* Room for responses matters to a program that is not polling for anything. */
		if (wire->sent || made_room)
			member_wake(wire->member, wire->urgent || (made_room && wire->is_sender));
		wire->sent = wire->urgent = false;
		list_remove(&wire->to_wake);
	}
}

void wires_check_peers(void)
{
	bool any_dead = false;
	struct list *node;

	list_for_each(node, &wires) {
		struct wire *wire = wire_at(node);
		uint32_t consumed = wire->out.ring->consumed;
		bool idle = consumed == wire->last_consumed && consumed != wire->out.position;

		wire->idle_checks = idle ? wire->idle_checks + 1 : 0;
		wire->last_consumed = consumed;
		any_dead |= !wire->link->broken && !member_is_alive(wire->member);
	}
	if (any_dead)
		member_reap_dead();
}

bool wire_is_stalled(const struct wire *wire)
{
	return !be_patient && wire->idle_checks >= CHECKS_UNTIL_STALLED &&
	       wire->out.ring->consumed == wire->last_consumed;
}

void wires_be_patient(bool patient)
{
	be_patient = patient;
}

bool wires_overflowing(void)
{
	struct list *node;

	list_for_each(node, &wires) {
		if (!list_is_empty(&wire_at(node)->overflow) && !wire_is_stalled(wire_at(node)))
			return true;
	}
	return false;
}

uint32_t wires_shortages(void)
{
	return shortages;
}

bool wires_drained(void)
{
	struct list *node;

	list_for_each(node, &wires) {
		const struct wire *wire = wire_at(node);

		if (wire->is_sender && !wire_is_stalled(wire) &&
		    !(list_is_empty(&wire->overflow) && ring_is_drained(&wire->out)))
			return false;
	}
	return true;
}

bool wires_need_polling(void)
{
	return work_left_over;
}

bool wires_have_loopback_work(void)
{
	return loopback_work;
}

bool wires_exist(void)
{
	return !list_is_empty(&wires);
}

void wires_close_all(void)
{
	struct list *node, *following;

	list_for_each_safe(node, following, &wires)
		close_wire(wire_at(node));
	wires_forget();
}

void wires_forget(void)
{
	memset(outgoing, 0, sizeof(outgoing));
	list_init(&wires);
	list_init(&to_wake);
	link_changes_seen = 0;
	work_left_over = loopback_work = false;
}
