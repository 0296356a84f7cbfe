#include "nic/fabric/link.h"

#include "nic/fabric/layout.h"

#define KIB 1024u
#define MIB (1024 * KIB)

/* The first links get rings for full bandwidth; later ones share what fits a small /dev/shm. */
static uint32_t choose_ring_size(void)
{
	if (fabric->ring_bytes < 8 * MIB)
		return 512 * KIB;
	if (fabric->ring_bytes < 16 * MIB)
		return 128 * KIB;
	return 32 * KIB;
}

static bool make_ring(struct ring *ring, uint32_t size)
{
	ring->buffer = fabric_ref_to(fabric_alloc(size));
	ring->size = ring->buffer ? size : 0;
	FABRIC_SET(fabric->ring_bytes, fabric->ring_bytes + ring->size);
	return ring->buffer;
}

static void free_ring(const struct ring *ring)
{
	FABRIC_SET(fabric->ring_bytes, fabric->ring_bytes - ring->size);
	fabric_free(fabric_at(ring->buffer), ring->size);
}

static void free_link(struct link *link)
{
	free_ring(&link->requests);
	free_ring(&link->responses);
	fabric_free(link, sizeof(*link));
}

static struct link_end *add_end(struct link *link, struct member *owner, struct member *peer)
{
	struct link_end *end = resource_add_for(owner, RESOURCE_LINK_END, 0, sizeof(*end));

	if (end) {
		end->link = fabric_ref_to(link);
		end->peer = peer->slot;
		end->peer_generation = peer->generation;
	}
	return end;
}

struct link_end *link_open(struct member *peer)
{
	struct link *link = fabric_alloc(sizeof(*link));
	uint32_t ring_size = choose_ring_size();
	struct link_end *end = NULL;

	if (!link)
		return NULL;
	if (make_ring(&link->requests, ring_size) && make_ring(&link->responses, ring_size))
		end = add_end(link, member_self, peer);
	if (!end) {
		free_link(link);
		return NULL;
	}
	if (!add_end(link, peer, member_self)) {
		link->broken = true;
		resource_remove(&end->resource);
		return NULL;
	}
	end->is_sender = true;
	peer->link_changes++;
	return end;
}

void link_release_end(struct resource *resource)
{
	const struct link_end *end = container_of(resource, struct link_end, resource);
	struct link *link = fabric_at(end->link);
	struct member *peer = member_in_slot(end->peer);

	if (link->broken) {
		free_link(link);
		return;
	}
	fabric_save((const void *)&link->broken, sizeof(link->broken));
	link->broken = true;
	peer->link_changes++;
	member_wake(peer, true);
}
