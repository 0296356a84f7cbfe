/*
 * Keeps what all of a process's reliable QPs have unacknowledged within one window, because a peer
 * has one socket for all of them. QPs take turns when it is full.
 *
 * The window starts at what any peer's socket holds. If this host allows larger buffers, its peers
 * may too, so the window then grows until something has to be sent again.
 */
#include "nic/engine/wire/udp.h"

/* A QP whose packets were lost, or whose peer is gone, holds up the others for no longer. */
#define LONGEST_CHARGE (20 * MILLISECOND)

/* After each loss, growing takes twice as many bytes as before. */
#define FIRST_TO_GROW (UINT64_C(1) << 20)
#define MOST_TO_GROW (UINT64_C(1) << 30)
/* Linux charges a packet about twice its size, and other senders need room too. */
#define BUFFER_PER_WINDOW 4

static uint32_t charge_for(const struct engine_qp *qp, uint32_t packets)
{
	return packets * charge_per_packet(qp->attr.path_mtu);
}

static uint32_t charge_of(const struct engine *engine, struct window_user *user, uint64_t now)
{
	const struct engine_qp *qp = qp_find(engine, user->qp_number);

	if (!qp || !qp_sends(qp))
		return 0;
	if (!user->since || user->oldest_psn != qp->requester.oldest.psn) {
		user->oldest_psn = qp->requester.oldest.psn;
		user->since = now;
	}
	if (now - user->since >= LONGEST_CHARGE)
		return 0;
	return charge_for(qp, psn_distance(user->oldest_psn, qp->requester.next.psn));
}

/* The transport does not tell when packets are acknowledged, so this goes and looks. */
static bool has_room(struct wire *wire)
{
	struct shared_window *window = &wire->window;
	const struct engine *engine = wire->link.engine;
	unsigned int kept = 0;
	uint64_t now;

	if (window->charged < wire->link.window)
		return true;
	now = engine->clock();
	window->charged = 0;
	for (unsigned int i = 0; i < window->count; i++) {
		uint32_t charge = charge_of(engine, &window->users[i], now);

		window->charged += charge;
		if (charge)
			window->users[kept++] = window->users[i];
	}
	window->count = kept;
	return window->charged < wire->link.window;
}

bool window_admits(struct wire *wire)
{
	return (list_is_empty(&wire->window.waiters) || wire->window.serving_waiters) &&
	       has_room(wire);
}

static void resize(struct wire *wire, uint32_t charge, bool is_retransmission)
{
	struct shared_window *window = &wire->window;

	window->sent = is_retransmission ? 0 : window->sent + charge;
	if (is_retransmission && wire->link.window > SMALLEST_WIRE_WINDOW) {
		wire->link.window = SMALLEST_WIRE_WINDOW;
		window->to_grow = MIN(2 * window->to_grow, MOST_TO_GROW);
	} else if (window->sent >= window->to_grow &&
		   wire->link.window + WIRE_MAX_RUN <= window->limit) {
		wire->link.window += WIRE_MAX_RUN;
		window->sent = 0;
	}
}

/*
 * Packets that request no ACK must never fill the window, even if that shrinks. While QPs share it,
 * any run may be a QP's last before it has to wait.
 */
static uint32_t ack_interval_for(const struct wire *wire)
{
	return wire->window.count > 1 ? 0 : MIN(wire->link.window / 2, SMALLEST_WIRE_WINDOW);
}

void window_charge(struct wire *wire, const struct engine_qp *qp, const struct packet *request)
{
	struct shared_window *window = &wire->window;
	uint32_t charge = charge_for(qp, packet_psn_count(request));
	unsigned int i = 0;

	/* The QP moves on after this, unless a fault has delayed the request. */
	resize(wire, charge, request->psn != qp->requester.new_psn);
	window->charged += charge;
	while (i < window->count && window->users[i].qp_number != qp->number)
		i++;
	if (i == window->count && i < ARRAY_SIZE(window->users))
		window->users[window->count++] = (struct window_user){ .qp_number = qp->number };
	wire->link.ack_interval = ack_interval_for(wire);
}

void window_wait(struct link *link, struct link_sender *sender)
{
	struct shared_window *window = &wire_of(link)->window;

	list_remove(&sender->tasklet.node);
	list_append(&window->waiters, &sender->tasklet.node);
	if (!window->timer.running)
		timer_start(&window->timer, LONGEST_CHARGE / 4);
}

bool window_serve_waiters(struct wire *wire)
{
	struct shared_window *window = &wire->window;
	bool worked = false;

	window->serving_waiters = true;
	while (!list_is_empty(&window->waiters) && has_room(wire)) {
		struct tasklet *first = tasklet_dequeue(&window->waiters);

		worked |= first->run(first);
	}
	window->serving_waiters = false;
	return worked;
}

static void look_again(struct timer *timer)
{
	struct wire *wire = container_of(timer, struct wire, window.timer);

	window_serve_waiters(wire);
	if (!list_is_empty(&wire->window.waiters))
		timer_start(timer, LONGEST_CHARGE / 4);
}

void window_init(struct wire *wire)
{
	wire->link.window = SMALLEST_WIRE_WINDOW;
	wire->window.to_grow = FIRST_TO_GROW;
	list_init(&wire->window.waiters);
	timer_init(&wire->window.timer, wire->link.engine, look_again);
}

void window_set_limit(struct wire *wire, uint32_t receive_buffer)
{
	wire->window.limit = MIN(receive_buffer / BUFFER_PER_WINDOW, LARGEST_WIRE_WINDOW);
}
