/*
 * Holds the responses that a fault delays, because a requester on another node cannot be asked to
 * spend the delay. They count as being on the wire already, and so outlive their QP.
 */
#include <stdlib.h>

#include "nic/engine/fault/fault.h"
#include "nic/engine/wire/udp.h"

struct delayed_response {
	struct list node;
	uint64_t release_time;
	uint32_t fault_id;
	struct packet_path path;
	struct packet packet;
	uint8_t data[];
};

static struct delayed_response *delayed_at(struct list *node)
{
	return container_of(node, struct delayed_response, node);
}

static bool has_earlier(struct wire *wire, const struct packet *response, const struct list *end)
{
	for (struct list *node = wire->delayed.next; node != end; node = node->next) {
		const struct packet *held = &delayed_at(node)->packet;

		if (held->source_qp == response->source_qp && held->dest_qp == response->dest_qp)
			return true;
	}
	return false;
}

bool delay_holds_earlier(struct wire *wire, const struct packet *packet)
{
	return packet_traits(packet) & IS_RESPONSE && has_earlier(wire, packet, &wire->delayed);
}

static void release_until(struct wire *wire, uint64_t now)
{
	uint64_t next = FOREVER;
	struct list *node, *following;

	timer_cancel(&wire->delay_timer);
	list_for_each_safe(node, following, &wire->delayed) {
		struct delayed_response *delayed = delayed_at(node);

		if (delayed->release_time > now) {
			next = MIN(next, delayed->release_time);
		} else if (!has_earlier(wire, &delayed->packet, node)) {
			send_along(wire, delayed->path, &delayed->packet, delayed->data);
			list_remove(node);
			free(delayed);
		}
	}
	if (next != FOREVER)
		timer_start(&wire->delay_timer, next - now);
}

static void release_due(struct timer *timer)
{
	struct wire *wire = container_of(timer, struct wire, delay_timer);

	release_until(wire, wire->link.engine->clock());
}

/* Without memory, the response is lost. */
void delay_response(struct link *link, const struct packet *response,
		    const struct response_delay *delay)
{
	struct delayed_response *delayed = malloc(sizeof(*delayed) + response->length);
	struct wire *wire = wire_of(link);
	struct timer *timer = &wire->delay_timer;

	if (!delayed)
		return;
	delayed->release_time = link->engine->clock() + delay->nanoseconds;
	delayed->fault_id = delay->fault_id;
	delayed->path = path_of(qp_find(link->engine, response->source_qp));
	delayed->packet = *response;
	memcpy(delayed->data, wire->reserved, response->length);
	list_append(&wire->delayed, &delayed->node);
	if (!timer->running || (delay->nanoseconds && delayed->release_time < timer->deadline))
		timer_start(timer, delay->nanoseconds);
}

void delay_review(struct wire *wire)
{
	struct list *node;

	if (wire->faults_reviewed == this_process->faults_seen)
		return;
	wire->faults_reviewed = this_process->faults_seen;
	list_for_each(node, &wire->delayed) {
		if (!fault_is_set(wire->link.engine, delayed_at(node)->fault_id))
			delayed_at(node)->release_time = 0;
	}
	release_due(&wire->delay_timer);
}

void delay_release_all(struct wire *wire)
{
	release_until(wire, FOREVER);
}

void delay_init(struct wire *wire)
{
	list_init(&wire->delayed);
	timer_init(&wire->delay_timer, wire->link.engine, release_due);
}
