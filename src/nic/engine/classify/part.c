/* Decides when a part's rules are placed, and when to share them out anew. */
#include "nic/engine/classify/part.h"

#include <errno.h>

/* Rules are shared out when this fraction of them is new, or only this fraction is left. */
#define RESHARE_FRACTION 4
/* And when searches have lost about as much time to changes as sharing out would take. */
#define DETOURS_PER_RULE 256
#define DETOURS_BASE 4096
#define MAX_PATIENCE 64

/* Fewer rules take a millisecond or so, which frames can wait. */
#define BACKGROUND_RULES 1024

static const struct shape *shape_of(const struct part *part)
{
	return &part->placed.tree.shape;
}

void part_init(struct part *part, const struct shape *shape)
{
	*part = (struct part){
		.placed = empty_placement(shape),
		.waiting.width = shape->width,
		.patience = 1,
	};
}

static void end_rebuild(struct part *part)
{
	rebuild_destroy(part->rebuild);
	part->rebuild = NULL;
}

void part_release(struct part *part)
{
	end_rebuild(part);
	placement_clear(&part->placed);
	rule_array_clear(&part->waiting);
}

int part_insert(struct part *part, const struct rule *rule)
{
	if (!rule_array_add(&part->waiting, rule))
		return ENOMEM;
	part->count++;
	part->peak = MAX(part->peak, part->count);
	part->changed = true;
	return 0;
}

static void replace_placement(struct part *part, const struct placement *successor)
{
	placement_clear(&part->placed);
	part->placed = *successor;
	part->patience = successor->lacks_forest ? MIN(4 * part->patience, MAX_PATIENCE) : 1;
}

/* Without memory everything stays where it is. */
static void reshare_now(struct part *part)
{
	struct placement successor = empty_placement(shape_of(part));

	end_rebuild(part);
	part->peak = part->count;
	part->detours = 0;
	if (rule_array_reserve(&part->waiting, part->count))
		return;
	/* The other rules are copied in behind the waiting ones. */
	placement_collect(&part->placed, rule_array_at(&part->waiting, part->waiting.count));
	if (placement_fill(&successor, part->waiting.rules, part->count))
		return;
	replace_placement(part, &successor);
	rule_array_clear(&part->waiting);
	part->changed = false;
}

static void reshare_soon(struct part *part)
{
	if (part->count >= BACKGROUND_RULES && !part->waiting.count)
		part->rebuild = rebuild_start(&part->placed, part->count);
	if (!part->rebuild) {
		reshare_now(part);
		return;
	}
	part->peak = part->count;
	part->changed = false;
}

static void follow_rebuild(struct part *part)
{
	struct placement successor;
	int error = rebuild_advance(part->rebuild, &successor);

	if (error == EAGAIN)
		return;
	if (error)
		part->changed = true;
	else
		replace_placement(part, &successor);
	part->detours = 0;
	end_rebuild(part);
}

static void note_change(struct part *part, const struct rule *rule, bool removed)
{
	if (likely(!part->rebuild))
		return;
	rebuild_note_change(part->rebuild, rule, removed);
	follow_rebuild(part);
}

/* Without memory some rules go on waiting, which is only slower. */
static void place_waiting(struct part *part)
{
	if (part->waiting.count > part->count / RESHARE_FRACTION)
		reshare_now(part);
	for (; part->waiting.count; part->waiting.count--) {
		const struct rule *rule = rule_array_at(&part->waiting, part->waiting.count - 1);

		if (placement_insert(&part->placed, rule))
			return;
		note_change(part, rule, false);
	}
	rule_array_clear(&part->waiting);
}

static bool remove_waiting(struct part *part, const struct rule *rule, size_t newest)
{
	struct rule_array *waiting = &part->waiting;

	for (size_t i = waiting->count; i-- && newest--;) {
		if (rules_are_alike(rule_array_at(waiting, i), rule, waiting->width)) {
			memmove(rule_array_at(waiting, i), rule_array_at(waiting, --waiting->count),
				rule_size(waiting->width));
			return true;
		}
	}
	return false;
}

static bool remove_anywhere(struct part *part, const struct rule *rule)
{
	/* Undoing the last insertion needs no tree. */
	if (remove_waiting(part, rule, 1))
		return true;
	place_waiting(part);
	if (!placement_remove(&part->placed, rule))
		return remove_waiting(part, rule, SIZE_MAX);
	note_change(part, rule, true);
	return true;
}

bool part_remove(struct part *part, const struct rule *rule)
{
	if (!remove_anywhere(part, rule))
		return false;
	part->count--;
	part->changed = true;
	return true;
}

static bool is_time_to_reshare(const struct part *part)
{
	return part->count < part->peak / RESHARE_FRACTION ||
	       part->detours / part->patience > DETOURS_BASE + DETOURS_PER_RULE * part->count;
}

void part_search(struct part *part, enum vectors vectors, const struct key_batch *batch,
		 uint64_t frames, struct matches *matches)
{
	if (unlikely(part->waiting.count))
		place_waiting(part);
	if (unlikely(part->rebuild))
		follow_rebuild(part);
	else if (part->changed && unlikely(is_time_to_reshare(part)))
		reshare_soon(part);

	size_t detours = placement_search(&part->placed, vectors, batch, frames, matches);

	if (unlikely(part->waiting.count))
		try_each_rule(part->waiting.rules, part->waiting.count, shape_of(part), batch,
			      frames, matches);
	if (part->changed)
		part->detours += detours;
}
