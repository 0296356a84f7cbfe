#include "nic/engine/steering/steer.h"

#include "nic/engine/steering/deliver.h"

/* What a table did with the frames that hit it. */
struct verdict {
	uint64_t missed; /* after all: only their own context's flows matched */
	uint64_t dropped;
};

void steer_begin(struct steering *steering, unsigned int device, struct flow_index *index,
		 const struct frame *frames, unsigned int count, unsigned int chains)
{
	uint64_t levels = 0, words = 0;

	steering->index = index;
	steering->frames = frames;
	steering->device = device;
	steering->hit_count = 0;
	for (; chains; chains &= chains - 1) {
		levels |= index->chains[__builtin_ctz(chains)].levels;
		words |= index->chains[__builtin_ctz(chains)].words;
	}
	if (levels)
		parse_batch(&steering->keys, frames, count, words);
}

static bool is_open(const _Atomic uint8_t *gate)
{
	return gate && atomic_load_explicit(gate, memory_order_relaxed);
}

static bool sees(const struct action *action, const struct frame *frame, uint32_t origin)
{
	if (likely(action->context_id != origin))
		return true;
	return action->self_loopback &
	       (frame->data[0] & 1 ? SELF_LOOPBACK_MULTICAST : SELF_LOOPBACK_UNICAST);
}

/* Counts the hits that need nothing more, and returns the others. */
static uint64_t take_shortcuts(const struct steering *steering, uint64_t hits,
			       const uint32_t *slots)
{
	const struct shortcut *shortcuts = steering->index->shortcuts;
	const struct frame *frames = steering->frames;
	char *base = (char *)fabric;
	uint64_t others = 0;

	for (uint64_t left = hits; left; left &= left - 1)
		__builtin_prefetch(base + shortcuts[slots[__builtin_ctzll(left)]].cell, 1);
	for (uint64_t left = hits; left; left &= left - 1) {
		unsigned int i = __builtin_ctzll(left);
		struct shortcut shortcut = shortcuts[slots[i]];

		if (likely(shortcut.gate && !is_open((_Atomic uint8_t *)(base + shortcut.gate))))
			count_frame((flow_count *)(base + shortcut.cell), frames[i].length);
		else
			others |= left & -left;
	}
	return others;
}

static void run_actions(const struct steering *steering, struct table_hits *hits, unsigned int i,
			struct verdict *verdict)
{
	const struct indexed_entry *entry = steering->index->entries[hits->slots[i]];
	const struct frame *frame = &steering->frames[i];
	uint64_t bit = UINT64_C(1) << i;
	bool seen = false;

	for (uint32_t a = 0; a < entry->action_count; a++) {
		const struct action *action = &entry->actions[a];

		if (!sees(action, frame, hits->origin))
			continue;
		seen = true;
		if (action->cell)
			count_frame(action->cell, frame->length);
		if (is_open(action->gate))
			hits->frames |= bit;
	}
	if (!seen)
		verdict->missed |= bit;
	else if (entry->drops)
		verdict->dropped |= bit;
}

uint64_t steer_through(struct steering *steering, enum flow_chain which, uint64_t frames,
		       uint32_t origin)
{
	const struct indexed_chain *chain = &steering->index->chains[which];
	uint64_t searching = frames;
	struct verdict verdict = { 0 };

	for (uint64_t levels = chain->levels; levels && searching; levels &= levels - 1) {
		struct table_hits *hits = &steering->hits[steering->hit_count];
		unsigned int level = __builtin_ctzll(levels);
		uint64_t found = classifier_lookup(chain->tables[level], &steering->keys, searching,
						   hits->slots);
		uint64_t left = found;

		if (origin == FROM_THE_WIRE)
			left = take_shortcuts(steering, found, hits->slots);
		hits->frames = 0;
		hits->origin = origin;
		verdict.missed = 0;
		for (; left; left &= left - 1)
			run_actions(steering, hits, __builtin_ctzll(left), &verdict);
		steering->hit_count += hits->frames != 0;
		searching &= ~verdict.dropped;
		if (level_traps(level))
			searching &= ~found | verdict.missed;
	}
	return which == CHAIN_EGRESS ? frames & ~verdict.dropped : searching;
}

static void deliver_copies(const struct steering *steering, const struct table_hits *hits,
			   unsigned int i, unsigned int flags)
{
	const struct indexed_entry *entry = steering->index->entries[hits->slots[i]];
	const struct frame *frame = &steering->frames[i];

	for (uint32_t a = 0; a < entry->action_count; a++) {
		const struct action *action = &entry->actions[a];
		const struct delivery delivery = { action->number, entry->tag, flags };

		if (is_open(action->gate) && sees(action, frame, hits->origin))
			deliver(steering->device, action->owner, &delivery, frame);
	}
}

void steer_finish(struct steering *steering, unsigned int flags)
{
	const struct table_hits *end = steering->hits + steering->hit_count, *hits;
	uint64_t frames = 0;

	for (hits = steering->hits; hits < end; hits++)
		frames |= hits->frames;
	for (; frames; frames &= frames - 1) {
		for (hits = steering->hits; hits < end; hits++) {
			if (hits->frames & frames & -frames)
				deliver_copies(steering, hits, __builtin_ctzll(frames), flags);
		}
	}
}
