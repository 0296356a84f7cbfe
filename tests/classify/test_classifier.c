/* The classifier against a plain list of rules, under random insertions, removals and keys. */
#include <endian.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"
#include "nic/engine/classify/rule_index.h"
#include "shortages.h"
#include "support/process.h"
#include "support/unit.h"

/* Far more than any rebuild here needs to fall due. */
#define MAX_STEADY_BATCHES 1000000

static bool is_listed(const struct model *m, const struct listed_rule *rule)
{
	for (unsigned int i = 0; i < m->count; i++) {
		if (m->rules[i].mask.words[0] == rule->mask.words[0] &&
		    !memcmp(m->rules[i].value.words, rule->value.words, sizeof(rule->value)) &&
		    !memcmp(m->rules[i].mask.words, rule->mask.words, sizeof(rule->mask)))
			return true;
	}
	return false;
}

static void insert_listed(struct model *m, const struct listed_rule *rule)
{
	if (m->count == MAX_RULES || is_listed(m, rule))
		return;

	int error =
		classifier_insert(m->classifier, &rule->value, &rule->mask, rule->age, rule->id);

	if (error) {
		assert_int_equal(error, ENOMEM);
		assert_true(failure_odds);
		return;
	}
	m->rules[m->count++] = *rule;
}

/* The size of the largest prefix that starts at `low` and ends no later than `high`. */
static uint32_t prefix_size(uint32_t low, uint32_t high)
{
	uint32_t size = low ? low & -low : 1u << 16;

	while (low + size - 1 > high)
		size /= 2;
	return size;
}

/* Expands a rule's port ranges as librtally does. A few pieces get an id of their own. */
static void insert_pieces(struct model *m, struct listed_rule rule)
{
	const uint16_t *from = rule.ports.from, *to = rule.ports.to;

	for (uint32_t src = from[0]; src <= to[0]; src += prefix_size(src, to[0])) {
		for (uint32_t dst = from[1]; dst <= to[1]; dst += prefix_size(dst, to[1])) {
			struct listed_rule piece = rule;

			piece.value.outer.src_port = htobe16(src);
			piece.value.outer.dst_port = htobe16(dst);
			piece.mask.outer.src_port = htobe16(-prefix_size(src, to[0]));
			piece.mask.outer.dst_port = htobe16(-prefix_size(dst, to[1]));
			key_require_masked_fields(&piece.value, &piece.mask);
			piece.age += m->serial++;
			piece.id += !below(m, 50);
			insert_listed(m, &piece);
		}
	}
}

static void insert_one(struct model *m)
{
	struct listed_rule rule = { .id = any_word(m) };

	m->make_rule(m, &rule);
	/* Few keys could match a rule that wants a field absent. */
	rule.mask.outer.present &= rule.value.outer.present;
	rule.mask.inner.present &= rule.value.inner.present;
	rule.mask.tunnel.present &= rule.value.tunnel.present;
	rule.age = (uint64_t)(below(m, 2) ? any_word(m) : 1u << 31) << 32;
	if (rule.has_ranges) {
		insert_pieces(m, rule);
	} else {
		rule.age += m->serial++;
		insert_listed(m, &rule);
	}
}

static void remove_one(struct model *m)
{
	if (!m->count)
		return;

	struct listed_rule *rule = &m->rules[below(m, 8) ? below(m, m->count) : m->count - 1];

	assert_int_equal(classifier_remove(m->classifier, &rule->value, &rule->mask), 0);
	if (!below(m, 8))
		assert_int_equal(classifier_remove(m->classifier, &rule->value, &rule->mask),
				 ENOENT);
	*rule = m->rules[--m->count];
}

static const struct listed_rule *oldest_match(const struct model *m, const struct flow_key *key)
{
	const struct listed_rule *oldest = NULL;

	for (const struct listed_rule *rule = m->rules; rule < m->rules + m->count; rule++) {
		unsigned int word = 0;

		if (oldest && oldest->age < rule->age)
			continue;
		while (word < KEY_WORDS &&
		       (key->words[word] & rule->mask.words[word]) == rule->value.words[word])
			word++;
		if (word == KEY_WORDS)
			oldest = rule;
	}
	return oldest;
}

/* A key inside one rule and partly inside another, or one bit or one field away from that. */
static void make_key(struct model *m, struct flow_key *key)
{
	for (unsigned int word = 0; word < KEY_WORDS; word++)
		key->words[word] = any_word(m);
	for (unsigned int layer = 0; m->count && layer < 2; layer++) {
		const struct listed_rule *rule = &m->rules[below(m, m->count)];

		for (unsigned int word = 0; word < KEY_WORDS; word++) {
			key->words[word] &= ~rule->mask.words[word];
			key->words[word] |= rule->value.words[word];
		}
	}
	if (!below(m, 3))
		key->words[below(m, below(m, 2) ? 4 : KEY_WORDS)] ^= 1u << below(m, 32);
	if (!below(m, 6)) {
		key->words[below(m, 3)] = 0;
		key->outer.present &= any_word(m);
	}
	if (!below(m, 3)) {
		key->outer.src_ip4 = key->outer.dst_ip4 = 0;
		key->outer.present &= ~KEY_IPV4;
	}
	/* As from the parser, a field that is not zero is present. */
	key_require_masked_fields(key, key);
}

struct lookup_case {
	struct key_batch batch;
	uint64_t frames;
	const struct listed_rule *expected[KEY_BATCH];
};

static void make_lookup(struct model *m, uint64_t frames, struct lookup_case *lookup)
{
	uint64_t words = classifier_words(m->classifier);
	struct flow_key key;

	/* Blocks that the classifier did not ask for hold rubbish. */
	memset(&lookup->batch, 0xa5, sizeof(lookup->batch));
	lookup->batch.upcoming = NULL;
	lookup->frames = frames;
	for (unsigned int i = 0; i < KEY_BATCH; i++) {
		make_key(m, &key);
		for (unsigned int block = 0; block < KEY_BLOCKS; block++) {
			if (words & key_block_words(block))
				lookup->batch.blocks[block][i] = key.blocks[block];
		}
		lookup->expected[i] = frames >> i & 1 ? oldest_match(m, &key) : NULL;
		m->hits += lookup->expected[i] != NULL;
	}
}

static void check_answers(struct classifier *classifier, const struct lookup_case *lookup)
{
	uint32_t ids[KEY_BATCH];
	uint64_t matched = classifier_lookup(classifier, &lookup->batch, lookup->frames, ids);

	for (unsigned int i = 0; i < KEY_BATCH; i++) {
		assert_int_equal(matched >> i & 1, lookup->expected[i] != NULL);
		if (lookup->expected[i])
			assert_int_equal(ids[i], lookup->expected[i]->id);
	}
}

static void check_batch(struct model *m)
{
	struct lookup_case lookup;

	make_lookup(m, below(m, 2) ? UINT64_MAX : random_next(&m->random) >> below(m, 64), &lookup);
	for (enum vectors vectors = VECTORS_PORTABLE; vectors <= best_vectors(); vectors++) {
		classifier_use_vectors(m->classifier, vectors);
		check_answers(m->classifier, &lookup);
	}
}

/* Makes random changes, of which `growth` in a hundred are insertions, and checks as it goes. */
static void churn(struct model *m, unsigned int changes, unsigned int growth, unsigned int checks)
{
	uint32_t ids[KEY_BATCH];
	struct key_batch unread = { 0 };

	for (unsigned int i = 0; i < changes; i++) {
		if (below(m, 100) < growth)
			insert_one(m);
		else
			remove_one(m);
		if (below(m, changes) < checks)
			check_batch(m);
		else if (checks && below(m, 2))
			assert_int_equal(classifier_lookup(m->classifier, &unread, 0, ids), 0);
	}
	check_batch(m);
}

static struct model *make_model(make_rule_fn *make_rule, uint64_t seed)
{
	struct model *m = __real_calloc(1, sizeof(*m));

	m->random = seed;
	m->make_rule = make_rule;
	while (!(m->classifier = classifier_create()))
		assert_true(failure_odds);
	return m;
}

static void free_model(struct model *m)
{
	classifier_destroy(m->classifier);
	free(m);
}

static void run_model(make_rule_fn *make_rule, uint64_t seed, unsigned int size)
{
	struct model *m = make_model(make_rule, seed);

	churn(m, 60, 70, 30);
	churn(m, size / 2, 90, 8);
	churn(m, size, 100, 0);
	churn(m, 2 * size, 50, 12);
	churn(m, size, 5, 8);
	while (m->count)
		remove_one(m);
	check_batch(m);
	assert_int_equal(classifier_words(m->classifier), 0);
	churn(m, size / 2, 100, 0);
	assert_true(m->hits > 500);
	free_model(m);
}

static void agrees_with_the_list(void **state)
{
	run_model(*(make_rule_fn **)*state, 1, 1200);
	run_model(*(make_rule_fn **)*state, 2, 150);
}

/* Each size gets a fresh build, so that the sizes on both sides of every threshold are met. */
static void small_sets_agree_with_the_list(void **state)
{
	for (unsigned int size = 1; size <= 300; size++) {
		struct model *m = make_model(*(make_rule_fn **)*state, size);

		while (m->count < size)
			insert_one(m);
		for (unsigned int i = 0; i < 4; i++)
			check_batch(m);
		churn(m, 4, 50, 4);
		free_model(m);
	}
}

static void stays_exact_without_memory(void **state)
{
	static const unsigned int odds[] = { 2, 5, 40, 300 };

	for (unsigned int i = 0; i < ARRAY_SIZE(odds); i++) {
		failures = 0;
		failure_odds = odds[i];
		run_model(mixed_rule, 3 + i, 400);
		run_model(mostly_exact_rule, 3 + i, 400);
		run_model(firewall_rule, 3 + i, 400);
		run_model(scattered_rule, 3 + i, 400);
		failure_odds = 0;
		assert_true(failures > 0);
	}
}

/* Random failures seldom let a build get as far as its last allocations. */
static void survives_each_failure_of_a_build(void **state)
{
	for (unsigned int nth = 1; !failure_countdown; nth++) {
		struct model *m = make_model(*(make_rule_fn **)*state, 7);

		while (m->count < 120)
			insert_one(m);
		failure_countdown = nth;
		check_batch(m);
		while (m->count > 80)
			remove_one(m);
		check_batch(m);
		free_model(m);
	}
	failure_countdown = 0;
}

/* Makes enough rules for a thread, and changes some, so that traffic will make a rebuild due. */
static struct model *make_changed_model(make_rule_fn *make_rule)
{
	struct model *m = make_model(make_rule, 8);

	churn(m, 1600, 100, 0);
	churn(m, 200, 50, 1);
	return m;
}

static void send_until_a_thread_is_wanted(struct model *m)
{
	unsigned int before = threads_asked_for;
	struct lookup_case lookup;

	make_lookup(m, UINT64_MAX, &lookup);
	for (unsigned int batches = 0; threads_asked_for == before; batches++) {
		assert_true(batches < MAX_STEADY_BATCHES);
		check_answers(m->classifier, &lookup);
	}
}

/* Checks at every stage of catching up, and after it. */
static void change_until_the_thread_is_joined(struct model *m, unsigned int joined_before)
{
	while (threads_joined == joined_before) {
		sched_yield();
		churn(m, 2, 50, 0);
	}
	churn(m, 400, 50, 12);
}

static void frames_do_not_wait_for_a_rebuild(void **state)
{
	struct model *m = make_changed_model(*(make_rule_fn **)*state);
	unsigned int joined = threads_joined;

	pthread_mutex_lock(&thread_brake);
	send_until_a_thread_is_wanted(m);
	churn(m, 1500, 50, 10);
	pthread_mutex_unlock(&thread_brake);
	assert_int_equal(threads_joined, joined);
	change_until_the_thread_is_joined(m, joined);
	free_model(m);
}

static void a_rebuild_may_lack_memory(void **state)
{
	/* Memory fails in its thread, then for the log of changes, then while replaying them. */
	for (unsigned int stage = 0; stage < 3; stage++) {
		struct model *m = make_changed_model(firewall_rule);
		unsigned int joined = threads_joined;

		pthread_mutex_lock(&thread_brake);
		send_until_a_thread_is_wanted(m);
		failure_odds = stage == 1 ? 2 : 0;
		churn(m, 300, 50, 2);
		failure_odds = stage == 0 ? 1 : stage == 2 ? 40 : 0;
		pthread_mutex_unlock(&thread_brake);
		change_until_the_thread_is_joined(m, joined);
		failure_odds = 0;
		churn(m, 100, 50, 4);
		free_model(m);
	}
}

static void a_rebuild_may_lack_a_thread(void **state)
{
	struct model *m = make_changed_model(firewall_rule);

	threads_are_refused = true;
	send_until_a_thread_is_wanted(m);
	churn(m, 100, 50, 4);
	threads_are_refused = false;
	free_model(m);
}

static void a_rebuild_may_be_overtaken(void **state)
{
	struct model *m = make_changed_model(firewall_rule);

	send_until_a_thread_is_wanted(m);
	churn(m, 1000, 100, 0);
	churn(m, 200, 50, 4);
	send_until_a_thread_is_wanted(m);
	free_model(m);
}

static void expect_threads_joined(void *count)
{
	assert_int_equal(threads_joined, *(unsigned int *)count);
}

/* Otherwise the child could inherit an allocator that the thread has locked. */
static void a_fork_waits_for_a_rebuild(void **state)
{
	struct model *m = make_changed_model(firewall_rule);
	unsigned int joined = threads_joined + 1;

	send_until_a_thread_is_wanted(m);
	expect_child_success(start_child(expect_threads_joined, &joined));
	check_batch(m);
	free_model(m);
	expect_threads_joined(&joined);
}

/* As when the allocator's own handler has taken its locks for the fork. */
static void a_fork_gives_up_on_a_rebuild_that_is_stuck(void **state)
{
	struct model *m = make_changed_model(firewall_rule);
	unsigned int joined = threads_joined;

	pthread_mutex_lock(&thread_brake);
	send_until_a_thread_is_wanted(m);
	joins_timed_out = 0;
	for (int i = 0; i < 2; i++)
		expect_child_success(start_child(expect_threads_joined, &joined));
	pthread_mutex_unlock(&thread_brake);
	assert_int_equal(joins_timed_out, 1);
	change_until_the_thread_is_joined(m, joined);
	free_model(m);
}

/* The rules must use only the first block. */
static struct rule_index index_rules(make_rule_fn *make_rule, unsigned int count)
{
	struct model *m = make_model(make_rule, 9);
	struct rule_index index;

	while (m->count < count)
		insert_one(m);

	struct cls_rule *rules = calloc(m->count, rule_size(1));

	for (unsigned int i = 0; i < m->count; i++) {
		rule_at(rules, i, 1)->age = m->rules[i].age;
		rule_at(rules, i, 1)->id = m->rules[i].id;
		rule_at(rules, i, 1)->patterns[0] =
			pattern_of(m->rules[i].value.blocks[0], m->rules[i].mask.blocks[0]);
	}
	rule_index_init(&index, &flow_shape);
	assert_int_equal(rule_index_build(&index, rules, m->count), 0);
	free(rules);
	free_model(m);
	return index;
}

static void tos_beside_a_protocol_gets_a_forest(void **state)
{
	struct rule_index index = index_rules(tos_rule, 800);

	assert_non_null(index.forest);
	rule_index_clear(&index);
}

static void scattered_masks_get_bit_vectors(void **state)
{
	struct rule_index index = index_rules(scattered_rule, 2000);

	assert_null(index.forest);
	assert_int_equal(index.others.array.count, 2000);
	rule_index_clear(&index);
}

static void common_odd_masks_get_exact_tables(void **state)
{
	struct rule_index index = index_rules(two_odd_masks_rule, MAX_RULES);
	struct model *m = make_model(two_odd_masks_rule, 9);

	assert_int_equal(index.table_count, 2);
	rule_index_clear(&index);
	churn(m, MAX_RULES, 100, 0);
	churn(m, 1000, 50, 12);
	free_model(m);
}

static void pieces_of_port_ranges_are_joined(void **state)
{
	struct rule_index index = index_rules(port_range_rule, 2000);

	assert_non_null(index.forest);
	assert_true(index.forest->rules.array.count < index.forest->pieces.array.count / 3);
	rule_index_clear(&index);
}

/* Ports 0, 1 and 2 give one answer, but a rule of another subtable is older than the last. */
static void a_rule_may_rank_between_the_pieces_of_a_range(void **state)
{
	struct classifier *classifier = classifier_create();
	struct flow_key any_vlan = { .outer.vlan = UINT16_MAX };
	struct flow_key mask = { .outer.dst_port = UINT16_MAX };
	struct key_batch batch = { 0 };
	uint32_t ids[KEY_BATCH];

	for (unsigned int port = 0; port < 3; port++) {
		struct flow_key value = { .outer.dst_port = htobe16(port) };

		assert_int_equal(classifier_insert(classifier, &value, &mask, port * port, 7), 0);
		batch.blocks[0][port] = value.blocks[0];
	}
	assert_int_equal(classifier_insert(classifier, &(struct flow_key){ 0 }, &any_vlan, 2, 8),
			 0);
	assert_int_equal(classifier_lookup(classifier, &batch, batch_frames(3), ids),
			 batch_frames(3));
	assert_int_equal(ids[0], 7);
	assert_int_equal(ids[1], 7);
	assert_int_equal(ids[2], 8);
	classifier_destroy(classifier);
}

static void refuses_bad_rules(void **state)
{
	struct classifier *classifier = classifier_create();
	struct flow_key value = { .outer.tos = 3 }, mask = { .outer.tos = 1 };

	assert_int_equal(classifier_insert(classifier, &value, &mask, 1, 1), EINVAL);
	assert_int_equal(classifier_insert(classifier, &mask, &mask, UINT64_MAX, 1), EINVAL);
	assert_int_equal(classifier_remove(classifier, &mask, &mask), ENOENT);
	assert_int_equal(classifier_insert(classifier, &mask, &mask, 1, 1), 0);
	assert_int_equal(classifier_remove(classifier, &value, &mask), ENOENT);
	assert_int_equal(classifier_remove(classifier, &mask, &mask), 0);
	assert_int_equal(classifier_words(classifier), 0);
	classifier_destroy(classifier);
}

#define TEST_WITH(test, make_rule)                                                                 \
	{                                                                                          \
		.name = #test ", " #make_rule, .test_func = (test),                                \
		.initial_state = &(make_rule_fn *){ make_rule },                                   \
	}
#define MODEL_TEST(make_rule) TEST_WITH(agrees_with_the_list, make_rule)

int main(void)
{
	const struct CMUnitTest tests[] = {
		MODEL_TEST(exact_rule),
		MODEL_TEST(prefix_rule),
		MODEL_TEST(firewall_rule),
		MODEL_TEST(port_range_rule),
		MODEL_TEST(touching_range_rule),
		MODEL_TEST(vlan_port_range_rule),
		MODEL_TEST(vlan_rule),
		MODEL_TEST(crossing_rule),
		MODEL_TEST(two_masks_rule),
		MODEL_TEST(mostly_exact_rule),
		MODEL_TEST(dual_stack_rule),
		MODEL_TEST(tos_rule),
		MODEL_TEST(every_block_rule),
		MODEL_TEST(wide_prefix_rule),
		MODEL_TEST(scattered_rule),
		MODEL_TEST(anywhere_rule),
		MODEL_TEST(compatible_rule),
		MODEL_TEST(colliding_rule),
		MODEL_TEST(mixed_rule),
		TEST_WITH(small_sets_agree_with_the_list, exact_rule),
		TEST_WITH(small_sets_agree_with_the_list, scattered_rule),
		TEST_WITH(small_sets_agree_with_the_list, wide_scattered_rule),
		TEST_WITH(small_sets_agree_with_the_list, touching_range_rule),
		cmocka_unit_test(stays_exact_without_memory),
		TEST_WITH(survives_each_failure_of_a_build, firewall_rule),
		TEST_WITH(survives_each_failure_of_a_build, port_range_rule),
		TEST_WITH(survives_each_failure_of_a_build, mostly_exact_rule),
		TEST_WITH(frames_do_not_wait_for_a_rebuild, firewall_rule),
		TEST_WITH(frames_do_not_wait_for_a_rebuild, mostly_exact_rule),
		TEST_WITH(frames_do_not_wait_for_a_rebuild, scattered_rule),
		cmocka_unit_test(a_rebuild_may_lack_memory),
		cmocka_unit_test(a_rebuild_may_lack_a_thread),
		cmocka_unit_test(a_rebuild_may_be_overtaken),
		cmocka_unit_test(a_fork_waits_for_a_rebuild),
		cmocka_unit_test(a_fork_gives_up_on_a_rebuild_that_is_stuck),
		cmocka_unit_test(tos_beside_a_protocol_gets_a_forest),
		cmocka_unit_test(scattered_masks_get_bit_vectors),
		cmocka_unit_test(common_odd_masks_get_exact_tables),
		cmocka_unit_test(pieces_of_port_ranges_are_joined),
		cmocka_unit_test(a_rule_may_rank_between_the_pieces_of_a_range),
		cmocka_unit_test(refuses_bad_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
