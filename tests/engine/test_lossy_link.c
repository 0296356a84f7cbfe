/*
 * Two engines send each other random requests over links that drop, repeat, reorder and delay
 * single packets. Every message must arrive once, whole and in order, and no atomic operation may
 * run twice. Each connection starts just before the PSN wraps, or far from the last one's PSNs, and
 * most end in a reset with packets still on their way.
 */
#include <string.h>

#include "engine/node.h"
#include "engine/scripted_link.h"
#include "support/random.h"
#include "support/scratch_fabric.h"

#define SEEDS 25
#define CONNECTIONS 6
#define REQUESTS 150
#define LONGEST 20000
#define TICK (4 * MICROSECOND)
#define MOST_TICKS 2000000
#define TIMEOUT_262_US 6
#define POISON 0xa5

/* Each request in flight has its own slot in each of the first three. */
struct memory {
	uint8_t local[NODE_QUEUE_SIZE][LONGEST];
	uint8_t written[NODE_QUEUE_SIZE][LONGEST];
	uint8_t received[NODE_QUEUE_SIZE][LONGEST];
	uint8_t constant[2 * LONGEST];
	uint64_t counter;
};

struct side {
	struct node node;
	struct scripted_link link;
	struct side *peer;
	struct memory *memory;

	struct work_request requests[REQUESTS];
	uint32_t posted, completed;
	uint32_t delivered; /* the number after the last request that the peer has received */
	uint16_t receives_done;
	uint64_t atomics_posted, atomics_completed;
};

static uint64_t random_state;
static struct side sides[2];

static uint32_t below(uint32_t limit)
{
	return random_below(&random_state, limit);
}

static void fill(uint8_t *bytes, size_t length, uint64_t seed)
{
	for (size_t i = 0; i < length; i++)
		bytes[i] = (seed + i) * UINT64_C(0x9e3779b97f4a7c15) >> 56;
}

static void assert_filled(const uint8_t *bytes, size_t length, uint64_t seed)
{
	static uint8_t expected[LONGEST];

	fill(expected, length, seed);
	assert_int_equal(memcmp(bytes, expected, length), 0);
}

static void assert_poisoned(const uint8_t bytes[static LONGEST])
{
	assert_int_equal(bytes[0], POISON);
	assert_int_equal(memcmp(bytes, bytes + 1, LONGEST - 1), 0);
}

static struct segment segment_at(const struct side *side, const void *bytes, uint32_t length)
{
	return node_segment(&side->node, (const uint8_t *)bytes - side->node.memory, length);
}

static uint32_t random_length(void)
{
	static const uint32_t limits[] = { 2, 300, 3000, LONGEST };

	return below(4) ? below(limits[below(4)]) : 256 * below(LONGEST / 256);
}

/* A request's immediate data is the seed of its payload, whether or not it is sent. */
static void post_request(struct side *side)
{
	static const enum work_opcode opcodes[] = { WORK_SEND, WORK_WRITE, WORK_READ,
						    WORK_FETCH_ADD };
	struct work_request *work = &side->requests[side->posted];
	uint32_t slot = side->posted++ % NODE_QUEUE_SIZE, length = random_length();
	struct memory *theirs = side->peer->memory;
	const void *target = theirs->written[slot];

	*work = (struct work_request){ .opcode = opcodes[below(4)],
				       .flags = WORK_SIGNALED | (below(8) ? 0 : WORK_FENCED),
				       .immediate = below(LONGEST),
				       .remote_key = side->peer->node.mr.key,
				       .atomic.operand = 1 };
	/* A late copy of the slot's last write must not have been carried out again. */
	assert_poisoned(target);
	if (work->opcode == WORK_READ) {
		target = theirs->constant + work->immediate;
	} else if (work->opcode == WORK_FETCH_ADD) {
		target = &theirs->counter;
		length = sizeof(theirs->counter);
		side->atomics_posted++;
	} else {
		fill(side->memory->local[slot], length, work->immediate);
		work->flags |= work->opcode == WORK_SEND || below(2) ? WORK_IMMEDIATE : 0;
	}
	work->remote_address = (uintptr_t)target;
	work->buffers = (struct buffer_list){
		length, length != 0, { segment_at(side, side->memory->local[slot], length) }
	};
	node_post_send(&side->node, work);
}

static void check_sent(struct side *side, const struct completion *completion)
{
	const struct work_request *work = &side->requests[side->completed];
	uint32_t slot = side->completed % NODE_QUEUE_SIZE;
	const uint8_t *local = side->memory->local[slot];
	uint8_t *written = side->peer->memory->written[slot];

	assert_int_equal(completion->position, side->completed++);
	if (work->opcode == WORK_READ) {
		assert_filled(local, work->buffers.length, work->immediate);
	} else if (work->opcode == WORK_FETCH_ADD) {
		assert_memory_equal(local, &side->atomics_completed, sizeof(uint64_t));
		side->atomics_completed++;
	} else if (work->opcode == WORK_WRITE) {
		assert_filled(written, work->buffers.length, work->immediate);
		memset(written, POISON, work->buffers.length);
	}
}

static void check_received(struct side *side, const struct completion *completion)
{
	struct side *sender = side->peer;
	const struct work_request *work;

	do {
		assert_true(sender->delivered < sender->posted);
		work = &sender->requests[sender->delivered++];
	} while (!(work->flags & WORK_IMMEDIATE));
	assert_int_equal(completion->position, side->receives_done++);
	assert_int_equal(completion->kind,
			 work->opcode == WORK_SEND ? COMPLETION_RECEIVED : COMPLETION_WRITTEN);
	assert_int_equal(completion->immediate, work->immediate);
	assert_int_equal(completion->length, work->buffers.length);
	if (work->opcode == WORK_SEND)
		assert_filled(side->memory->received[completion->position % NODE_QUEUE_SIZE],
			      completion->length, work->immediate);
}

static void poll_side(struct side *side)
{
	const struct completion *completion;

	while ((completion = node_poll(&side->node))) {
		assert_int_equal(completion->status, IBV_WC_SUCCESS);
		if (completion->kind == COMPLETION_SENT)
			check_sent(side, completion);
		else
			check_received(side, completion);
	}
}

/* Receives are posted slowly enough for RNR NAKs. */
static void take_turn(struct side *side)
{
	uint16_t receives = side->node.receives_posted;

	if (side->posted < REQUESTS && side->posted - side->completed < NODE_QUEUE_SIZE && below(2))
		post_request(side);
	if ((uint16_t)(receives - side->receives_done) < 2 && !below(8))
		node_post_receive(&side->node,
				  segment_at(side,
					     side->memory->received[receives % NODE_QUEUE_SIZE],
					     LONGEST));
	node_work(&side->node);
	scripted_link_deliver(&side->link);
	poll_side(side);
}

/* What has completed at the sender must have been received, also if the rest never is. */
static void check_end_of_connection(struct side *side)
{
	for (uint32_t i = side->delivered; i < side->completed; i++)
		assert_false(side->requests[i].flags & WORK_IMMEDIATE);
	assert_in_range(side->peer->memory->counter, side->atomics_completed, side->atomics_posted);
}

static void connect_sides(unsigned int connection)
{
	uint32_t psn = psn_add((PSN_MASK + 1) / 3 * (connection % 3), PSN_MASK - below(100));
	const struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_256 + below(5),
		.rq_psn = psn,
		.sq_psn = psn,
		.max_rd_atomic = 1 + below(MAX_RD_ATOMIC),
		.max_dest_rd_atomic = MAX_RD_ATOMIC,
		.min_rnr_timer = 2,
		.timeout = TIMEOUT_262_US,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	for (struct side *side = sides; side < sides + 2; side++) {
		node_connect(&side->node, &side->peer->node, attr);
		side->posted = side->completed = side->delivered = side->receives_done = 0;
		side->atomics_posted = side->atomics_completed = side->memory->counter = 0;
		memset(side->memory->written, POISON, sizeof(side->memory->written));
	}
}

static void run_connection(uint32_t completions)
{
	for (int tick = 0; sides[0].completed < completions || sides[1].completed < completions;
	     tick++) {
		assert_true(tick < MOST_TICKS);
		node_time += TICK;
		take_turn(&sides[0]);
		take_turn(&sides[1]);
	}
	for (int i = 0; i < 2; i++)
		poll_side(&sides[i]);
	for (int i = 0; i < 2; i++)
		check_end_of_connection(&sides[i]);
}

struct totals {
	uint64_t dropped, repeated, overtaken;
	uint64_t stats[QP_STAT_COUNT];
};

static void run_seed(uint64_t seed, const struct link_script *script, struct totals *totals)
{
	random_state = seed;
	for (int i = 0; i < 2; i++) {
		struct side *side = &sides[i];

		side->peer = &sides[!i];
		scripted_link_init(&side->link, &side->peer->link, script, &random_state);
		node_open(&side->node, i + 1, sizeof(struct memory), &side->link.link);
		side->memory = (struct memory *)side->node.memory;
		fill(side->memory->constant, sizeof(side->memory->constant), 0);
	}
	for (unsigned int connection = 0; connection < CONNECTIONS; connection++) {
		connect_sides(connection);
		run_connection(connection % 3 == 2 ? REQUESTS : REQUESTS / 2 + below(REQUESTS / 2));
	}
	for (struct side *side = sides; side < sides + 2; side++) {
		totals->dropped += side->link.dropped;
		totals->repeated += side->link.repeated;
		totals->overtaken += side->link.overtaken;
		for (int id = 0; id < QP_STAT_COUNT; id++)
			totals->stats[id] += side->node.qp.record->stats[id];
		node_close(&side->node);
		scripted_link_clear(&side->link);
	}
}

static struct totals run_script(const struct link_script *script)
{
	struct totals totals = { 0 };

	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		run_seed(seed, script, &totals);
	assert_true(totals.stats[STAT_RNR_NAK_RETRY_ERR]);
	return totals;
}

static void a_sound_link_causes_no_timeout(void **state)
{
	struct totals totals = run_script(&(struct link_script){ .full = 10 });

	assert_int_equal(totals.stats[STAT_LOCAL_ACK_TIMEOUT_ERR], 0);
}

static void lost_packets_are_sent_again(void **state)
{
	struct totals totals = run_script(&(struct link_script){ .drop = 5 });

	assert_true(totals.dropped && totals.stats[STAT_LOCAL_ACK_TIMEOUT_ERR] &&
		    totals.stats[STAT_PACKET_SEQ_ERR] && totals.stats[STAT_IMPLIED_NAK_SEQ_ERR]);
}

static void repeated_packets_are_carried_out_once(void **state)
{
	struct totals totals = run_script(&(struct link_script){ .repeat = 20 });

	assert_true(totals.repeated && totals.stats[STAT_DUPLICATE_REQUEST]);
}

static void late_packets_keep_their_order(void **state)
{
	struct totals totals =
		run_script(&(struct link_script){ .delay = 5, .longest_delay = MILLISECOND });

	assert_true(totals.overtaken && totals.stats[STAT_OUT_OF_SEQUENCE]);
}

static void a_burst_that_always_loses_its_end_gets_through(void **state)
{
	assert_true(run_script(&(struct link_script){ .longest_burst = 7 }).dropped);
}

static void all_at_once(void **state)
{
	struct totals totals = run_script(&(struct link_script){
		.drop = 3, .repeat = 5, .delay = 3, .full = 5, .longest_delay = MILLISECOND });

	assert_true(totals.dropped && totals.repeated && totals.overtaken);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sound_link_causes_no_timeout),
		cmocka_unit_test(lost_packets_are_sent_again),
		cmocka_unit_test(repeated_packets_are_carried_out_once),
		cmocka_unit_test(late_packets_keep_their_order),
		cmocka_unit_test(a_burst_that_always_loses_its_end_gets_through),
		cmocka_unit_test(all_at_once),
	};

	return cmocka_run_group_tests(tests, scratch_fabric_open, scratch_fabric_close);
}
