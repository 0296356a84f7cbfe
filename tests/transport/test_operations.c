/* Every operation of every transport, when nothing goes wrong. */
#include <stdlib.h>
#include <string.h>

#include "support/traffic.h"

#define IMMEDIATE 0x11223344
#define PARTS 4

/* Cuts `length` bytes at `offset` into PARTS pieces, with a gap of one byte after each. */
static void cut_up(const struct endpoint *endpoint, size_t offset, uint32_t length,
		   struct ibv_sge *parts, unsigned int *seed)
{
	for (int i = 0; i < PARTS; i++) {
		uint32_t size = i == PARTS - 1 ? length : rand_r(seed) % (length + 1);

		parts[i] = buffer_part(endpoint, offset, size);
		offset += size + 1;
		length -= size;
	}
}

static void join_up(const struct ibv_sge *parts, uint8_t *joined)
{
	for (int i = 0; i < PARTS; joined += parts[i++].length)
		memcpy(joined, (void *)(uintptr_t)parts[i].addr, parts[i].length);
}

static uint32_t random_length(unsigned int *seed)
{
	static const uint32_t limits[] = { 1, 65, 3000, 100000, BUFFER_SIZE - 2 * PARTS };

	return rand_r(seed) % limits[rand_r(seed) % 5];
}

static void expect_arrival(const struct endpoint *to, enum ibv_wc_opcode opcode, uint32_t length,
			   bool has_immediate)
{
	struct ibv_wc completion = expect_completion(to->cq, IBV_WC_SUCCESS);

	assert_int_equal(completion.opcode, opcode);
	assert_int_equal(completion.byte_len, length);
	assert_int_equal(completion.qp_num, to->qp->qp_num);
	assert_int_equal(completion.wc_flags & IBV_WC_WITH_IMM,
			 has_immediate ? IBV_WC_WITH_IMM : 0);
	if (has_immediate)
		assert_int_equal(completion.imm_data, IMMEDIATE);
}

static void random_transfer(struct endpoint *a, struct endpoint *b, enum ibv_wr_opcode opcode,
			    unsigned int *seed)
{
	static uint8_t local[BUFFER_SIZE], remote[BUFFER_SIZE];
	bool is_send = opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
	struct ibv_sge parts[PARTS], targets[PARTS];
	struct ibv_recv_wr receive = { .sg_list = targets, .num_sge = PARTS }, *bad;
	const struct contact contact = contact_of(b);
	uint32_t length = random_length(seed);
	struct ibv_send_wr request = request_for(opcode, parts, PARTS, &contact, 0);

	fill_with_pattern(a->buffer, length + PARTS, rand_r(seed));
	fill_with_pattern(b->buffer, length + PARTS, rand_r(seed));
	b->buffer[length + PARTS] = 0x5a;
	cut_up(a, 0, length, parts, seed);
	cut_up(b, 0, length, targets, seed);
	request.imm_data = IMMEDIATE;
	if (length <= 64 && opcode != IBV_WR_RDMA_READ && rand_r(seed) % 2)
		request.send_flags |= IBV_SEND_INLINE;
	if (is_send || opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		assert_int_equal(ibv_post_recv(b->qp, &receive, &bad), 0);

	post_request(a->qp, request);
	expect_completion(a->cq, IBV_WC_SUCCESS);
	if (is_send)
		expect_arrival(b, IBV_WC_RECV, length, opcode == IBV_WR_SEND_WITH_IMM);
	else if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		expect_arrival(b, IBV_WC_RECV_RDMA_WITH_IMM, length, true);

	join_up(parts, local);
	if (is_send)
		join_up(targets, remote);
	assert_memory_equal(local, is_send ? remote : b->buffer, length);
	assert_int_equal(b->buffer[length + PARTS], 0x5a);
}

static void random_transfers(enum ibv_qp_type type, const enum ibv_wr_opcode *opcodes, int count)
{
	unsigned int seed = type;
	struct endpoint a, b;

	pair_open(&a, &b, type);
	for (int i = 0; i < 300; i++)
		random_transfer(&a, &b, opcodes[rand_r(&seed) % count], &seed);
	expect_no_completion(a.cq);
	expect_no_completion(b.cq);
	pair_close(&a, &b);
}

static const enum ibv_wr_opcode transfers[] = { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
						IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_WRITE,
						IBV_WR_RDMA_READ };

static void rc_moves_scatter_lists_of_any_size(void **state)
{
	random_transfers(IBV_QPT_RC, transfers, 5);
}

/* Without a completion at the receiver, nothing says when a plain UC write has landed. */
static void uc_moves_scatter_lists_of_any_size(void **state)
{
	random_transfers(IBV_QPT_UC, transfers, 3);
}

static uint64_t do_atomic(const struct endpoint *a, const struct endpoint *b,
			  enum ibv_wr_opcode opcode, uint64_t compare_add, uint64_t swap)
{
	const struct contact contact = contact_of(b);
	struct ibv_sge part = buffer_part(a, 0, sizeof(uint64_t));
	struct ibv_send_wr request = request_for(opcode, &part, 1, &contact, 0);

	request.wr.atomic.compare_add = compare_add;
	request.wr.atomic.swap = swap;
	post_request(a->qp, request);
	expect_completion(a->cq, IBV_WC_SUCCESS);
	return *(uint64_t *)a->buffer;
}

static void atomics_return_the_old_value(void **state)
{
	uint64_t before = port_counter(1, "rx_atomic_requests");
	struct endpoint a, b;

	pair_open(&a, &b, IBV_QPT_RC);
	*(uint64_t *)b.buffer = 0xffffffff;
	assert_int_equal(do_atomic(&a, &b, IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 0), 0xffffffff);
	assert_int_equal(do_atomic(&a, &b, IBV_WR_ATOMIC_CMP_AND_SWP, 5, 6), 0x100000001);
	assert_int_equal(do_atomic(&a, &b, IBV_WR_ATOMIC_CMP_AND_SWP, 0x100000001, 9), 0x100000001);
	assert_int_equal(*(uint64_t *)b.buffer, 9);
	assert_int_equal(port_counter(1, "rx_atomic_requests") - before, 3);
	pair_close(&a, &b);
}

static void a_fence_waits_for_the_read_before_it(void **state)
{
	struct ibv_sge part;
	struct ibv_send_wr read, write;
	struct contact contact;
	struct endpoint a, b;

	pair_open(&a, &b, IBV_QPT_RC);
	contact = contact_of(&b);
	fill_with_pattern(b.buffer, BUFFER_SIZE / 2, 1);
	part = buffer_part(&a, 0, BUFFER_SIZE / 2);
	read = request_for(IBV_WR_RDMA_READ, &part, 1, &contact, 0);
	write = request_for(IBV_WR_RDMA_WRITE, &part, 1, &contact, BUFFER_SIZE / 2);
	read.send_flags = 0;
	read.next = &write;
	write.send_flags |= IBV_SEND_FENCE;
	post_request(a.qp, read);
	assert_int_equal(expect_completion(a.cq, IBV_WC_SUCCESS).opcode, IBV_WC_RDMA_WRITE);
	assert_memory_equal(b.buffer, b.buffer + BUFFER_SIZE / 2, BUFFER_SIZE / 2);
	pair_close(&a, &b);
}

static void a_datagram_can_be_answered_from_its_header(void **state)
{
	struct ibv_wc completion;
	struct endpoint a, b;

	pair_open(&a, &b, IBV_QPT_UD);
	post_receive(&b, 0, GRH_SIZE + 4096);
	post_send(&a, 0, 4096);
	expect_completion(a.cq, IBV_WC_SUCCESS);
	completion = expect_completion(b.cq, IBV_WC_SUCCESS);
	assert_int_equal(completion.byte_len, GRH_SIZE + 4096);
	assert_int_equal(completion.src_qp, a.qp->qp_num);
	assert_true(completion.wc_flags & IBV_WC_GRH);
	assert_int_equal(completion.sl, 2); /* RoCE v2 over IPv4 */

	assert_int_equal(ibv_destroy_ah(b.ah), 0);
	b.ah = ibv_create_ah_from_wc(b.pd, &completion, (struct ibv_grh *)b.buffer, PORT);
	assert_non_null(b.ah);
	expect_delivery(&b, &a);
	pair_close(&a, &b);
}

static void a_multicast_datagram_is_one_packet_and_many_copies(void **state)
{
	const union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
	uint64_t before = port_counter(1, "multicast_rcv_packets");
	struct endpoint sender, receivers[3];

	endpoint_open(&sender, 0);
	endpoint_add_qp(&sender, IBV_QPT_UD);
	endpoint_connect(&sender, &group, 0xffffff);
	for (int i = 0; i < 3; i++) {
		endpoint_open(&receivers[i], 1);
		endpoint_add_qp(&receivers[i], IBV_QPT_UD);
		endpoint_connect(&receivers[i], &sender.gid, sender.qp->qp_num);
		assert_int_equal(ibv_attach_mcast(receivers[i].qp, &group, 0), 0);
		post_receive(&receivers[i], 0, 100);
	}
	assert_int_equal(ibv_detach_mcast(receivers[2].qp, &group, 0), 0);
	post_send(&sender, 0, 10);
	expect_completion(sender.cq, IBV_WC_SUCCESS);
	for (int i = 0; i < 2; i++) {
		expect_completion(receivers[i].cq, IBV_WC_SUCCESS);
		assert_int_equal(ibv_detach_mcast(receivers[i].qp, &group, 0), 0);
	}
	expect_no_completion(receivers[2].cq);
	assert_int_equal(port_counter(1, "multicast_rcv_packets") - before, 1);
	for (int i = 0; i < 3; i++)
		endpoint_close(&receivers[i]);
	endpoint_close(&sender);
}

static void ports_count_packets_with_their_headers(void **state)
{
	/* Ethernet, IPv4, UDP, base transport header and ICRC; the first packet also has a RETH. */
	const uint64_t bytes = 4 * (14 + 20 + 8 + 12 + 4) + 16 + 4000;
	const struct {
		unsigned int device;
		const char *name;
		uint64_t rise;
	} counters[] = {
		{ 0, "port_xmit_packets", 4 },	    { 1, "port_rcv_packets", 4 },
		{ 0, "port_xmit_data", bytes / 4 }, { 1, "port_rcv_data", bytes / 4 },
		{ 1, "port_xmit_packets", 1 },	    { 0, "unicast_rcv_packets", 1 },
		{ 1, "rx_write_requests", 1 },	    { 0, "rx_write_requests", 0 },
	};
	uint64_t before[8];
	struct contact contact;
	struct endpoint a, b;

	pair_open(&a, &b, IBV_QPT_RC);
	contact = contact_of(&b);
	for (int i = 0; i < 8; i++)
		before[i] = port_counter(counters[i].device, counters[i].name);
	transfer(&a, &contact, IBV_WR_RDMA_WRITE, 4000, IBV_WC_SUCCESS);
	for (int i = 0; i < 8; i++)
		assert_int_equal(port_counter(counters[i].device, counters[i].name) - before[i],
				 counters[i].rise);
	pair_close(&a, &b);
}

static void queue_positions_wrap(void **state)
{
	struct endpoint a, b;

	pair_open(&a, &b, IBV_QPT_RC);
	for (int i = 0; i < 70000; i++)
		expect_delivery(&a, &b);
	pair_close(&a, &b);
}

static void a_qp_works_again_after_a_reset(void **state)
{
	struct endpoint a, b;

	pair_open(&a, &b, IBV_QPT_RC);
	for (int i = 0; i < 3; i++) {
		expect_delivery(&a, &b);
		post_receive(&a, 0, 8);
		post_send(&a, 0, 8); /* finds no buffer, and goes on retrying */
		qp_move(a.qp, IBV_QPS_RESET);
		qp_move(b.qp, IBV_QPS_RESET);
		endpoints_connect(&a, &b);
	}
	expect_delivery(&b, &a);
	expect_no_completion(a.cq);
	pair_close(&a, &b);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rc_moves_scatter_lists_of_any_size),
		cmocka_unit_test(uc_moves_scatter_lists_of_any_size),
		cmocka_unit_test(atomics_return_the_old_value),
		cmocka_unit_test(a_fence_waits_for_the_read_before_it),
		cmocka_unit_test(a_datagram_can_be_answered_from_its_header),
		cmocka_unit_test(a_multicast_datagram_is_one_packet_and_many_copies),
		cmocka_unit_test(ports_count_packets_with_their_headers),
		cmocka_unit_test(queue_positions_wrap),
		cmocka_unit_test(a_qp_works_again_after_a_reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
