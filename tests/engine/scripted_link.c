#include "engine/scripted_link.h"

#include <stdlib.h>
#include <string.h>

#include "engine/node.h"
#include "nic/engine/roce/roce.h"
#include "support/random.h"
#include "support/unit.h"

#define LATENCY (2 * MICROSECOND)

struct packet_in_flight {
	struct list node;
	uint64_t arrival;
	struct packet packet;
	uint8_t data[];
};

static struct scripted_link *to_scripted(struct link *link)
{
	return container_of(link, struct scripted_link, link);
}

static struct packet_in_flight *packet_at(struct list *node)
{
	return container_of(node, struct packet_in_flight, node);
}

static bool happens(struct scripted_link *link, unsigned int percent)
{
	return random_below(link->random, 100) < percent;
}

static void put_in_flight(struct scripted_link *link, const struct packet *packet,
			  const uint8_t *data)
{
	struct packet_in_flight *new = malloc(sizeof(*new) + packet->length);
	struct list *following = &link->packets;

	assert_non_null(new);
	new->arrival = node_time + LATENCY;
	if (happens(link, link->script.delay))
		new->arrival += random_below(link->random, link->script.longest_delay);
	new->packet = *packet;
	memcpy(new->data, data, packet->length);
	while (following->prev != &link->packets &&
	       packet_at(following->prev)->arrival > new->arrival)
		following = following->prev;
	link->overtaken += following != &link->packets;
	list_append(following, &new->node);
}

static void *reserve(struct link *link, const struct packet *packet)
{
	assert_in_range(packet->length, 0, SCRIPTED_MAX_RUN);
	return to_scripted(link)->is_full ? NULL : to_scripted(link)->payload;
}

static void send_run(struct link *base, const struct packet *run)
{
	struct scripted_link *link = to_scripted(base);

	for (uint32_t i = 0; i < packet_count(run); i++) {
		const struct packet packet = packet_slice(run, i, 1);
		const uint8_t *data = link->payload + (size_t)i * mtu_bytes(run->mtu);

		if (happens(link, link->script.drop) ||
		    (link->script.longest_burst && i >= link->script.longest_burst)) {
			link->dropped++;
			continue;
		}
		put_in_flight(link, &packet, data);
		for (; happens(link, link->script.repeat); link->repeated++)
			put_in_flight(link, &packet, data);
	}
	link->is_full = happens(link, link->script.full);
}

static void wait_for_room(struct link *link, struct link_sender *sender)
{
	list_remove(&sender->tasklet.node);
	tasklet_queue(&to_scripted(link)->waiters, &sender->tasklet);
}

void scripted_link_init(struct scripted_link *link, struct scripted_link *reverse,
			const struct link_script *script, uint64_t *random)
{
	static const struct link_ops ops = { .reserve = reserve,
					     .send = send_run,
					     .wait = wait_for_room };

	*link = (struct scripted_link){
		.link = { .ops = &ops,
			  .lossy = true,
			  .max_run = SCRIPTED_MAX_RUN,
			  .window = 4 * SCRIPTED_MAX_RUN },
		.reverse = reverse,
		.script = *script,
		.random = random,
	};
	list_init(&link->packets);
	list_init(&link->waiters);
}

void scripted_link_clear(struct scripted_link *link)
{
	struct list *node, *following;

	list_for_each_safe(node, following, &link->packets)
		free(packet_at(node));
	list_init(&link->packets);
}

/* A request that finds no room for its response keeps its place. */
static bool deliver(struct scripted_link *link, struct packet_in_flight *first)
{
	struct rx_packet rx = { .link = &link->reverse->link,
				.packet = &first->packet,
				.data = first->data,
				.read_offset = link->read_offset };
	bool is_done;

	engine_lock(rx.link->engine);
	is_done = roce_receive(&rx) == RX_DONE;
	engine_unlock(rx.link->engine);
	link->read_offset = is_done ? 0 : rx.read_offset;
	if (is_done) {
		list_remove(&first->node);
		free(first);
	}
	return is_done;
}

void scripted_link_deliver(struct scripted_link *link)
{
	struct list *node, *following;

	link->is_full = false;
	list_append_all(&link->link.engine->scheduled, &link->waiters);
	list_for_each_safe(node, following, &link->packets) {
		if (packet_at(node)->arrival > node_time || !deliver(link, packet_at(node)))
			break;
	}
}
