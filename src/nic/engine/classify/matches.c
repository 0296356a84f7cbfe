/* The plainest way to match. */
#include "nic/engine/classify/matches.h"

void try_each_rule(const struct rule *rules, size_t count, const struct shape *shape,
		   const struct key_batch *batch, uint64_t frames, struct matches *matches)
{
	for (size_t i = 0; i < count; i++) {
		const struct rule *rule = rule_at(rules, i, shape->width);

		for (uint64_t left = rule->removed ? 0 : frames; left; left &= left - 1) {
			if (rule_matches(rule, shape, batch, first_frame(left))) {
				offer_match(matches, first_frame(left), rule);
				matches->frames |= left & -left;
			}
		}
	}
}
