/* Random flows, changes and frames, against a model that reads every flow for every frame. */
#include <string.h>

#include "support/flows.h"
#include "support/random.h"

#define FLOWS 48
#define COUNTERS 24
#define PORTS 16
#define ROUNDS 1500
#define MULTICAST_TABLE 32
/* More changes than the fabric's log holds. */
#define FLOOD 2500

struct model_flow {
	struct ibv_flow *flow; /* NULL: not there */
	unsigned int table, counters, age;
	uint16_t port, mask;
	bool multicast, drops;
};

static struct endpoint endpoint;
static struct model_flow flows[FLOWS];
static struct {
	struct ibv_counters *object;
	uint64_t packets, bytes;
} counters[COUNTERS];
static uint64_t seed = 2;

static bool same_entry(const struct model_flow *a, const struct model_flow *b)
{
	return a->flow && a->table == b->table && a->port == b->port && a->mask == b->mask &&
	       a->multicast == b->multicast;
}

static void add_random_flow(struct model_flow *flow, unsigned int now)
{
	struct plan plan = { .priority = 5 * random_below(&seed, 4) };
	bool traps = random_below(&seed, 4) == 0, conflict = false;

	*flow = (struct model_flow){ .counters = random_below(&seed, COUNTERS), .age = now };
	flow->mask = (uint16_t[]){ 0, 1, 3, 12, 15 }[random_below(&seed, 5)];
	flow->port = random_below(&seed, PORTS) & flow->mask;
	flow->multicast = random_below(&seed, 6) == 0;
	flow->drops = random_below(&seed, 12) == 0;
	flow->table = flow->multicast && traps ? MULTICAST_TABLE : 2 * plan.priority + traps;
	for (const struct model_flow *other = flows; other < flows + FLOWS; other++) {
		if (same_entry(other, flow)) {
			flow->age = other->age;
			conflict = other->drops != flow->drops;
		}
	}

	plan.flags = traps ? 0 : DONT_TRAP;
	plan.counters = counters[flow->counters].object;
	plan.specs[0] = spec_ethernet(flow->multicast ? multicast_mac : NULL);
	plan.specs[1] = spec_udp(flow->port, flow->mask);
	if (flow->drops)
		plan.specs[2] = spec_drop();
	if (conflict)
		assert_refused(try_flow(endpoint.qp, plan), EEXIST);
	else
		flow->flow = add_flow(endpoint.qp, plan);
}

static const struct model_flow *oldest_match(unsigned int table, const struct headers *headers)
{
	const struct model_flow *oldest = NULL;

	for (const struct model_flow *flow = flows; flow < flows + FLOWS; flow++) {
		if (flow->flow && flow->table == table &&
		    (headers->dst_port & flow->mask) == flow->port &&
		    (!flow->multicast || headers->dst_mac) && (!oldest || flow->age < oldest->age))
			oldest = flow;
	}
	return oldest;
}

static void count_in_model(const struct headers *headers, uint32_t length)
{
	for (unsigned int table = 0; table <= MULTICAST_TABLE; table++) {
		const struct model_flow *winner = oldest_match(table, headers);
		bool counted[COUNTERS] = { false };

		if (!winner)
			continue;
		for (const struct model_flow *flow = flows; flow < flows + FLOWS; flow++) {
			if (!same_entry(flow, winner) || counted[flow->counters])
				continue;
			counted[flow->counters] = true;
			counters[flow->counters].packets++;
			counters[flow->counters].bytes += length;
		}
		if (table % 2 || winner->drops)
			return;
	}
}

static void inject_random_frames(void)
{
	static struct packet packets[100];
	struct frame frames[100];
	unsigned int count = random_below(&seed, 100);

	for (unsigned int i = 0; i < count; i++) {
		const struct headers headers = {
			.dst_mac = random_below(&seed, 3) ? NULL : multicast_mac,
			.dst_port = random_below(&seed, PORTS),
		};

		packets[i] = make_packet(headers);
		frames[i] = frame_of(&packets[i]);
		frames[i].length += random_below(&seed, 70000);
		count_in_model(&headers, frames[i].length);
	}
	assert_int_equal(nic_inject(0, frames, count, 0), 0);
}

/* Those that no flow is bound to are replaced now and then, so that their slots are reused. */
static void check_counters(unsigned int index)
{
	const struct meter meter = { .counters = counters[index].object };

	for (const struct model_flow *flow = flows; flow < flows + FLOWS; flow++) {
		if (flow->flow && flow->counters == index) {
			assert_int_equal(meter_packets(meter), counters[index].packets);
			assert_int_equal(meter_bytes(meter), counters[index].bytes);
			return;
		}
	}
	if (meter.counters && random_below(&seed, 8))
		return;
	if (meter.counters)
		assert_int_equal(ibv_destroy_counters(meter.counters), 0);
	counters[index].object = make_counters(endpoint.context);
	counters[index].packets = counters[index].bytes = 0;
}

static void counts_agree_with_the_model(void **state)
{
	unsigned int now = 0;

	raw_open(&endpoint, 0);
	for (unsigned int round = 0; round < ROUNDS; round++) {
		for (unsigned int i = 0; i < COUNTERS; i++)
			check_counters(i);
		for (unsigned int changes = random_below(&seed, 12); changes; changes--) {
			struct model_flow *flow = &flows[random_below(&seed, FLOWS)];

			if (flow->flow)
				assert_int_equal(ibv_destroy_flow(flow->flow), 0);
			flow->flow = NULL;
			if (random_below(&seed, 3))
				add_random_flow(flow, now++);
		}
		for (unsigned int i = 0; round % 100 == 0 && i < FLOOD; i++)
			remove_meter(add_meter(endpoint.qp, (struct plan){ 0 }));
		inject_random_frames();
	}
}

/* Enough to fill several pages of every table, and to be taken in without the log. */
static void many_flows_count_apart(void **state)
{
	enum {
		MANY = 20000
	};
	static struct meter meters[MANY];
	static struct packet packets[MANY];
	static struct frame frames[MANY];
	struct endpoint second;

	raw_open(&second, 1);
	for (unsigned int i = 0; i < MANY; i++)
		meters[i] = add_meter(second.qp, (struct plan){ .specs = { spec_udp(i, 0xffff) } });
	for (unsigned int i = 0; i < MANY; i++) {
		packets[i] = udp_to(i);
		frames[i] = frame_of(&packets[i]);
		inject_many(1, packets[i], i % 3);
	}
	/* Among so many counters, a batch leaves its counting to the next, if one follows. */
	assert_int_equal(nic_inject(1, frames, MANY, 0), 0);
	for (unsigned int i = 0; i < MANY; i++) {
		assert_refused(try_flow(second.qp, (struct plan){ .specs = { spec_udp(i, 0xffff),
									     spec_drop() } }),
			       EEXIST);
		assert_int_equal(meter_packets(meters[i]), 1 + i % 3);
		remove_meter(meters[i]);
	}
	endpoint_close(&second);
}

/* Enough flows and frames for the classifier to rebuild itself in a thread, again and again. */
static void counts_stay_exact_across_rebuilds(void **state)
{
	enum {
		PAIRS = 1024,
		STEPS = 16,
		PASSES = 100,
	};
	static struct meter first[PAIRS], both[PAIRS];
	static struct packet packets[PAIRS];
	static struct frame frames[PAIRS];
	struct endpoint second;

	raw_open(&second, 1);
	for (unsigned int i = 0; i < PAIRS; i++) {
		first[i] =
			add_meter(second.qp, (struct plan){ .specs = { spec_udp(2 * i, 0xffff) } });
		both[i] =
			add_meter(second.qp, (struct plan){ .specs = { spec_udp(2 * i, 0xfffe) } });
		packets[i] = udp_to(2 * i);
		frames[i] = frame_of(&packets[i]);
	}
	for (unsigned int step = 0; step < STEPS; step++) {
		for (unsigned int i = step; i < PAIRS; i += STEPS) {
			assert_int_equal(meter_packets(first[i]), step * PASSES);
			remove_meter(first[i]);
		}
		for (unsigned int pass = 0; pass < PASSES; pass++)
			assert_int_equal(nic_inject(1, frames, PAIRS, 0), 0);
	}
	for (unsigned int i = 0; i < PAIRS; i++) {
		assert_int_equal(meter_packets(both[i]), (STEPS - i % STEPS) * PASSES);
		remove_meter(both[i]);
	}
	endpoint_close(&second);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_agree_with_the_model),
		cmocka_unit_test(many_flows_count_apart),
		cmocka_unit_test(counts_stay_exact_across_rebuilds),
	};

	return cmocka_run_group_tests(tests, join_fabric, leave_fabric);
}
