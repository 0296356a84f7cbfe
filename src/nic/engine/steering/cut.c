#include "nic/engine/steering/cut.h"

#include "nic/engine/classify/wire.h"
#include "nic/engine/steering/match.h"

/*
 * Each cut frame is compared with a short list that stands for the device's flows. The first flows
 * are listed as they are. Later ones of one kind share an item, with the bits on which they agree.
 */
#define SEPARATE_FLOWS 32
#define MAX_ITEMS 128

static struct {
	const struct flow_index *index;
	uint64_t changes;
	bool overflowed;
	unsigned int count;
	struct masked_key items[MAX_ITEMS];
} summary;

static uint64_t cut_frames;

/* Sets of presence bits. */
struct fields {
	uint16_t outer, tunnel, inner;
};

static bool layers_are_alike(const struct key_layer *a, const struct key_layer *b)
{
	return a->present == b->present && a->protocol == b->protocol;
}

static bool are_alike(const struct flow_key *a, const struct flow_key *b)
{
	return layers_are_alike(&a->outer, &b->outer) && a->tunnel.present == b->tunnel.present &&
	       layers_are_alike(&a->inner, &b->inner);
}

static void add_to_summary(const struct masked_key *flow)
{
	for (unsigned int i = SEPARATE_FLOWS; i < summary.count; i++) {
		struct masked_key *item = &summary.items[i];

		if (!are_alike(&item->value, &flow->value))
			continue;
		for (unsigned int word = 0; word < KEY_WORDS; word++)
			item->mask.words[word] &=
				flow->mask.words[word] &
				~(flow->value.words[word] ^ item->value.words[word]);
		return;
	}
	if (summary.count < MAX_ITEMS)
		summary.items[summary.count++] = *flow;
	else
		summary.overflowed = true;
}

static void summarize(const struct flow_index *index)
{
	summary.index = index;
	summary.changes = index->changes;
	summary.overflowed = false;
	summary.count = 0;
	for (uint32_t slot = 0; slot < index->slots && !summary.overflowed; slot++) {
		struct indexed_entry *entry = index->entries[slot];
		struct masked_key flow;

		if (entry && match_of(entry)->chain != CHAIN_EGRESS) {
			match_unpack(match_of(entry), &flow);
			add_to_summary(&flow);
		}
	}
}

static uint16_t lost_from_layer(const struct key_layer *layer)
{
	uint16_t type = be16toh(layer->ether_type), settled = layer->present;

	if (layer->present & KEY_ETHER_TYPE)
		settled |= KEY_DST_MAC | KEY_SRC_MAC | KEY_VLAN;
	if (type == ETH_P_IP || layer->present & KEY_IPV4)
		settled |= KEY_IPV6 | KEY_MPLS;
	if (type == ETH_P_IPV6 || layer->present & KEY_IPV6)
		settled |= KEY_IPV4 | KEY_MPLS;
	return ~settled;
}

/* The absent fields that the part before the cut does not rule out. */
static struct fields lost_fields(const struct flow_key *key, const struct frame_layout *layout)
{
	const struct key_layer *outer = &key->outer;
	bool may_be_tunnel = layout->tunnel != TUNNEL_NONE || !(outer->present & KEY_PROTOCOL) ||
			     (outer->protocol == IPPROTO_UDP && !(outer->present & KEY_DST_PORT));

	return (struct fields){
		.outer = lost_from_layer(outer),
		.tunnel = may_be_tunnel && !key->inner.present ? ~key->tunnel.present : 0,
		.inner = may_be_tunnel ? lost_from_layer(&key->inner) : 0,
	};
}

/* Whether the flow needs fields that the frame lacks, and all of those may have been cut off. */
static bool needs_lost_fields(const struct flow_key *flow, const struct flow_key *key,
			      struct fields lost)
{
	struct fields missing = { flow->outer.present & ~key->outer.present,
				  flow->tunnel.present & ~key->tunnel.present,
				  flow->inner.present & ~key->inner.present };

	return (missing.outer || missing.tunnel || missing.inner) &&
	       !(missing.outer & ~lost.outer) && !(missing.tunnel & ~lost.tunnel) &&
	       !(missing.inner & ~lost.inner);
}

static bool agrees_on(const struct masked_key *flow, const struct flow_key *key,
		      const struct flow_key *known)
{
	uint32_t differences = 0;

	for (unsigned int word = 0; word < KEY_WORDS; word++)
		differences |= (flow->value.words[word] ^ key->words[word]) &
			       flow->mask.words[word] & known->words[word];
	return !differences;
}

static bool might_hit_more(const struct frame *frame)
{
	struct frame_layout layout;
	struct flow_key key, known;

	parse_frame(frame, &key, &layout);
	key_mask_present_fields(&key, &known);

	struct fields lost = lost_fields(&key, &layout);

	for (unsigned int i = 0; i < summary.count; i++) {
		if (needs_lost_fields(&summary.items[i].value, &key, lost) &&
		    agrees_on(&summary.items[i], &key, &known))
			return true;
	}
	return false;
}

void cut_frames_note(const struct flow_index *index, const struct frame *frames, uint64_t set)
{
	if (summary.index != index || summary.changes != index->changes)
		summarize(index);
	for (; set; set &= set - 1)
		cut_frames += summary.overflowed || might_hit_more(&frames[first_frame(set)]);
}

uint64_t cut_frames_count(void)
{
	return cut_frames;
}
