/*
 * More bits make smaller groups under a node's slots, but leave more rules in its rest. This
 * weighs the two on a sample of the rules: starting from the bits that all of them fix, it gives
 * up whichever rules lower the estimated cost of a search most, until nothing does.
 *
 * It knows nothing of fields or prefixes, so it serves any masks.
 */
#include "nic/engine/classify/hashtree/cut.h"

#include <stdlib.h>
#include <string.h>

#include "nic/engine/classify/hashtree/hash_tree.h"
#include "nic/util/macros.h"

#define SAMPLE_MIN 48
#define SAMPLE_MAX 1024
#define BLOCK_BITS 128
#define TALLY_SLOTS (4 * SAMPLE_MAX)

/*
 * Costs are in rules tested. A subtree that is not yet built is guessed to cost a root of its
 * size, which is between the best case, a constant, and the worst.
 */
#define NODE_COST 1.5f
#define SUBTREE_BASE 1.5f
#define SUBTREE_EXPONENT 0.4f
#define LEAF_SHARE 0.7f /* of a leaf's rules are tested */

/* A sampled rule, reduced to one block. */
struct specimen {
	struct key_block value;
	struct key_block mask;
};

struct cutter {
	size_t population;
	unsigned int sampled;
	/* The first `kept` fix all the bits chosen so far. */
	struct specimen sample[SAMPLE_MAX];
	unsigned int kept;
	/* Bits that the same specimens fix come and go together. */
	struct key_block classes[BLOCK_BITS];
	unsigned int class_count;

	uint16_t members[SAMPLE_MAX];
	uint16_t slot_of[SAMPLE_MAX];
	uint16_t tally[TALLY_SLOTS];
};

struct choice {
	struct key_block bits;
	float cost;
};

struct cutter *cutter_create(void)
{
	struct cutter *cutter = malloc(sizeof(*cutter));

	if (cutter)
		memset(cutter->tally, 0, sizeof(cutter->tally));
	return cutter;
}

/* Within a few percent, and without libm: a float's bits are nearly its logarithm. */
static float rough_power(float base, float exponent)
{
	const int32_t one = 0x3f800000;
	int32_t bits;

	memcpy(&bits, &base, sizeof(bits));
	bits = one + (int32_t)((float)(bits - one) * exponent);
	memcpy(&base, &bits, sizeof(base));
	return base;
}

static float leaf_cost(float count)
{
	return 1 + LEAF_SHARE * (count - 1);
}

static float subtree_cost(float count)
{
	return MIN(leaf_cost(count), SUBTREE_BASE + rough_power(count, SUBTREE_EXPONENT));
}

static unsigned int sample_size(size_t count)
{
	/* Pairs that share a group are what is counted, and they grow with the square. */
	unsigned int size = SAMPLE_MIN + (unsigned int)(4 * rough_power((float)count, 0.5f));

	return MIN(count, MIN(size, SAMPLE_MAX));
}

static void take_sample(struct cutter *c, const struct rule *const *rules, unsigned int column)
{
	for (unsigned int i = 0; i < c->sampled; i++) {
		size_t pick = sample_index(i, c->sampled, c->population);
		const struct pattern *pattern = &rules[pick]->patterns[column];

		c->sample[i] = (struct specimen){ pattern->ones, pattern_mask(pattern) };
	}
	c->kept = c->sampled;
}

/* Finds the classes among the bits that are not yet chosen and that tell kept specimens apart. */
static void find_classes(struct cutter *c, struct key_block chosen)
{
	struct key_block ones = { 0 }, zeros = { 0 };

	for (unsigned int i = 0; i < c->kept; i++) {
		ones = block_or(ones, c->sample[i].value);
		zeros = block_or(zeros, block_without(c->sample[i].mask, c->sample[i].value));
	}
	c->classes[0] = block_without(block_and(ones, zeros), chosen);
	c->class_count = !block_is_zero(c->classes[0]);
	for (unsigned int i = 0; i < c->kept; i++) {
		for (unsigned int k = c->class_count; k--;) {
			struct key_block in = block_and(c->classes[k], c->sample[i].mask);
			struct key_block out = block_without(c->classes[k], in);
			bool some_in = !block_is_zero(in), some_out = !block_is_zero(out);

			if (unlikely(some_in & some_out)) {
				c->classes[k] = in;
				c->classes[c->class_count++] = out;
			}
		}
	}
}

static bool specimen_fixes(const struct specimen *specimen, struct key_block bits)
{
	return block_is_zero(block_without(bits, specimen->mask));
}

static unsigned int tally_slot(struct key_block value)
{
	return (mix_bits(block_hash(value)) >> 32) % TALLY_SLOTS;
}

/* Prices a node for the specimens that fix `wanted`, on all the bits that they have in common. */
static struct choice price(struct cutter *c, struct key_block wanted)
{
	struct choice choice = { { { UINT64_MAX, UINT64_MAX } }, 0 };
	float scale = (float)(c->population - 1) / (float)(c->sampled - 1);
	unsigned int count = 0, groups = 0;
	float below = 0;

	for (unsigned int i = 0; i < c->kept; i++) {
		c->members[count] = i;
		count += specimen_fixes(&c->sample[i], wanted);
	}
	for (unsigned int i = 0; i < count; i++)
		choice.bits = block_and(choice.bits, c->sample[c->members[i]].mask);
	for (unsigned int i = 0; i < count; i++) {
		unsigned int slot =
			tally_slot(block_and(c->sample[c->members[i]].value, choice.bits));

		c->slot_of[groups] = slot;
		groups += !c->tally[slot]++;
	}
	for (unsigned int i = 0; i < groups; i++) {
		float size = c->tally[c->slot_of[i]];

		below += size * subtree_cost(1 + (size - 1) * scale);
		c->tally[c->slot_of[i]] = 0;
	}
	if (groups < 2)
		return (struct choice){ choice.bits, __builtin_inff() };
	choice.cost = NODE_COST + below / (float)count;
	if (count < c->sampled)
		choice.cost += subtree_cost((float)(c->sampled - count) * scale);
	return choice;
}

static void keep_fixing(struct cutter *c, struct key_block bits)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < c->kept; i++) {
		if (specimen_fixes(&c->sample[i], bits))
			c->sample[kept++] = c->sample[i];
	}
	c->kept = kept;
}

static struct choice choose_bits(struct cutter *c)
{
	struct choice best = price(c, (struct key_block){ 0 });

	for (;;) {
		float before = best.cost;

		find_classes(c, best.bits);
		for (unsigned int k = 0; k < c->class_count; k++) {
			struct choice choice = price(c, c->classes[k]);

			if (choice.cost < best.cost)
				best = choice;
		}
		if (best.cost == before)
			return best;
		keep_fixing(c, best.bits);
	}
}

bool choose_cut(struct cutter *cutter, const struct rule *const *rules, size_t count,
		unsigned int width, struct cut *cut)
{
	float limit = count <= LEAF_MAX ? leaf_cost((float)count) : __builtin_inff();
	bool found = false;

	cutter->population = count;
	cutter->sampled = sample_size(count);
	for (unsigned int column = 0; column < width; column++) {
		take_sample(cutter, rules, column);

		struct choice choice = choose_bits(cutter);

		if (choice.cost < limit) {
			*cut = (struct cut){ column, choice.bits };
			limit = choice.cost;
			found = true;
		}
	}
	return found;
}
