/* Verbs between nodes. The children's device has the address 127.0.0.5; --peers is 127.0.0.0/29. */
#include <arpa/inet.h>
#include <linux/filter.h>
#include <netinet/ip.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "wire/children.h"

static void data_arrives_whole_from_several_qps(void **state)
{
	for (unsigned int i = 0; i < CHILDREN; i++)
		start(i, IBV_QPT_RC, wait_for_parent);
	for (uint64_t seed = 1; seed <= 3; seed++)
		write_and_read_back(locals, remotes, CHILDREN, seed);
	for (unsigned int i = 0; i < CHILDREN; i++)
		finish(i);
}

static void each_atomic_operation_is_done_once(void **state)
{
	start(0, IBV_QPT_RC, wait_for_parent);
	count_with_atomics(&locals[0], &remotes[0], 5);
	finish(0);
}

static void a_wrong_key_is_refused(void **state)
{
	struct contact contact;

	start(0, IBV_QPT_RC, wait_for_parent);
	contact = remotes[0].contact;
	contact.rkey ^= 1;
	transfer(&locals[0], &contact, IBV_WR_RDMA_WRITE, 8, IBV_WC_REM_ACCESS_ERR);
	finish(0);
}

static void send_and_read_back(enum ibv_wr_opcode opcode, uint32_t length, enum ibv_mtu mtu)
{
	const uint64_t before = port_counter(0, "port_rcv_packets");
	struct endpoint *local = &locals[0];

	fill_with_pattern(local->buffer, length, length + opcode);
	transfer(local, &remotes[0].contact, opcode, length, IBV_WC_SUCCESS);
	post_one_sided(local, &remotes[0], IBV_WR_RDMA_READ, HALF + 1, 0, length);
	expect_completion(local->cq, IBV_WC_SUCCESS);
	assert_memory_equal(local->buffer + HALF + 1, local->buffer, length);
	assert_true(port_counter(0, "port_rcv_packets") - before > length / (128 << mtu));
}

/* Runs of 30 to 60 KiB are encoded straight from the program's memory. */
static void long_messages_arrive_whole_at_every_mtu(void **state)
{
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
					       IBV_WR_SEND, IBV_WR_SEND_WITH_IMM };
	const uint32_t lengths[] = { 30719, 30720, 61439, 61440, 61441, 3 * 61440, 400001 };

	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= IBV_MTU_4096; mtu++) {
		start_with_mtus(0, mtu, mtu);
		for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
			for (size_t j = 0; j < ARRAY_SIZE(lengths); j++)
				send_and_read_back(opcodes[i], lengths[j], mtu);
		}
		finish(0);
	}
}

static void protect_a_late_page(const struct endpoint *endpoint)
{
	assert_int_equal(mprotect(endpoint->buffer + 40960, 1, PROT_NONE), 0);
}

static void expect_no_data(struct endpoint *endpoint, const struct contact *parent, int socket)
{
	rendezvous(socket);
	assert_int_equal(endpoint->buffer[0], 0);
	assert_int_equal(qp_state(endpoint->qp), IBV_QPS_RTS);
}

static void a_write_from_memory_that_faults_sends_nothing(void **state)
{
	uint64_t before;

	start(0, IBV_QPT_RC, expect_no_data);
	start(1, IBV_QPT_RC, wait_for_parent);
	before = port_counter(0, "port_xmit_packets");
	locals[0].buffer[0] = 1;
	protect_a_late_page(&locals[0]);
	transfer(&locals[0], &remotes[0].contact, IBV_WR_RDMA_WRITE, 50000, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(port_counter(0, "port_xmit_packets"), before);
	write_and_read_back(&locals[1], &remotes[1], 1, 1);
	finish(1);
	finish(0);
}

static void offer_memory_that_faults(struct endpoint *endpoint, const struct contact *parent,
				     int socket)
{
	endpoint->buffer[0] = 1;
	protect_a_late_page(endpoint);
	rendezvous(socket);
	rendezvous(socket);
}

static void a_read_of_memory_that_faults_gets_only_a_nak(void **state)
{
	start(0, IBV_QPT_RC, offer_memory_that_faults);
	rendezvous(remotes[0].socket);
	transfer(&locals[0], &remotes[0].contact, IBV_WR_RDMA_READ, 50000, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(locals[0].buffer[0], 0);
	finish(0);
}

/* The two ends would count the response's PSNs differently, and so misplace its bytes. */
static void a_read_from_a_peer_with_a_larger_mtu_fails(void **state)
{
	start_with_mtus(0, IBV_MTU_1024, IBV_MTU_2048);
	transfer(&locals[0], &remotes[0].contact, IBV_WR_RDMA_READ, 1024, IBV_WC_SUCCESS);
	transfer(&locals[0], &remotes[0].contact, IBV_WR_RDMA_READ, 8192, IBV_WC_BAD_RESP_ERR);
	finish(0);
}

static void keys_cannot_be_guessed_from_each_other(void **state)
{
	struct ibv_mr *regions[16];
	uint32_t changed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(regions); i++) {
		regions[i] =
			ibv_reg_mr(home.pd, home.buffer, 8, REMOTE_ACCESS | IBV_ACCESS_LOCAL_WRITE);
		assert_non_null(regions[i]);
		changed |= regions[i]->rkey ^ home.mr->rkey;
	}
	assert_true(__builtin_popcount(changed) >= 28);
	for (size_t i = 0; i < ARRAY_SIZE(regions); i++)
		assert_int_equal(ibv_dereg_mr(regions[i]), 0);
}

static void answer_whoever_sends(struct endpoint *endpoint, const struct contact *parent,
				 int socket)
{
	struct ibv_wc completion;

	post_receive(endpoint, 0, GRH_SIZE + 100);
	rendezvous(socket);
	completion = expect_completion(endpoint->cq, IBV_WC_SUCCESS);
	assert_int_equal(completion.src_qp, parent->qp_number);
	endpoint->ah =
		ibv_create_ah_from_wc(endpoint->pd, &completion, (void *)endpoint->buffer, PORT);
	assert_non_null(endpoint->ah);
	post_send(endpoint, GRH_SIZE, 100);
	rendezvous(socket);
}

static void a_datagram_can_be_answered_by_its_grh(void **state)
{
	start(0, IBV_QPT_UD, answer_whoever_sends);
	fill_with_pattern(locals[0].buffer, 100, 1);
	post_receive(&locals[0], HALF, GRH_SIZE + 100);
	rendezvous(remotes[0].socket);
	post_send(&locals[0], 0, 100);
	expect_completion(locals[0].cq, IBV_WC_SUCCESS);
	expect_completion(locals[0].cq, IBV_WC_SUCCESS);
	assert_memory_equal(locals[0].buffer + HALF + GRH_SIZE, locals[0].buffer, 100);
	finish(0);
}

static const uint8_t hop_limits[] = { 9, 200, 9, 1 };

static void check_hop_limits(struct endpoint *endpoint, const struct contact *parent, int socket)
{
	const struct iphdr *header = (const void *)(endpoint->buffer + GRH_SIZE - sizeof(*header));

	for (size_t i = 0; i < ARRAY_SIZE(hop_limits); i++) {
		post_receive(endpoint, 0, GRH_SIZE + 100);
		rendezvous(socket);
		expect_completion(endpoint->cq, IBV_WC_SUCCESS);
		assert_int_equal(header->ttl, hop_limits[i]);
	}
	rendezvous(socket);
}

static void each_datagram_has_its_own_hop_limit(void **state)
{
	start(0, IBV_QPT_UD, check_hop_limits);
	for (size_t i = 0; i < ARRAY_SIZE(hop_limits); i++) {
		struct ibv_ah_attr attr = address_of(&remotes[0].contact.gid);

		attr.grh.hop_limit = hop_limits[i];
		assert_int_equal(ibv_destroy_ah(locals[0].ah), 0);
		locals[0].ah = ibv_create_ah(locals[0].pd, &attr);
		assert_non_null(locals[0].ah);
		rendezvous(remotes[0].socket);
		post_send(&locals[0], 0, 100);
		expect_completion(locals[0].cq, IBV_WC_SUCCESS);
	}
	finish(0);
}

static void connect_elsewhere(struct endpoint *endpoint, const struct contact *parent, int socket)
{
	union ibv_gid third = parent->gid;
	uint64_t before = port_counter(1, "port_rcv_packets");

	third.raw[15] = 7;
	qp_move(endpoint->qp, IBV_QPS_RESET);
	endpoint_connect(endpoint, &third, parent->qp_number);
	rendezvous(socket);
	for (int waited = 0; port_counter(1, "port_rcv_packets") == before; waited++) {
		assert_true(waited < PATIENCE_MS);
		usleep(1000);
	}
	assert_int_equal(qp_state(endpoint->qp), IBV_QPS_RTS);
	assert_int_equal(endpoint->buffer[0], 0);
	rendezvous(socket);
}

static void a_qp_takes_packets_only_from_its_peer(void **state)
{
	const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		start(0, types[i], connect_elsewhere);
		locals[0].buffer[0] = 1;
		rendezvous(remotes[0].socket);
		post_one_sided(&locals[0], &remotes[0], IBV_WR_RDMA_WRITE, 0, 0, 1);
		finish(0);
	}
}

/* A packet that goes to a stopped process is lost, and so are its retransmissions. */
static void expect_direct_delivery(unsigned int to, unsigned int first)
{
	for (unsigned int i = first; i < CHILDREN; i++) {
		if (i != to)
			stop_child(remotes[i].pid);
	}
	write_and_read_back(&locals[to], &remotes[to], 1, to);
	for (unsigned int i = first; i < CHILDREN; i++)
		kill(remotes[i].pid, SIGCONT);
}

static void processes_share_the_port_whoever_is_stopped_or_killed(void **state)
{
	for (unsigned int i = 0; i < CHILDREN; i++)
		start(i, IBV_QPT_RC, wait_for_parent);
	for (unsigned int i = 0; i < CHILDREN; i++)
		expect_direct_delivery(i, 0);

	/* The last socket takes the place of the first. */
	kill_child(remotes[0].pid);
	forget(0);
	for (unsigned int i = CHILDREN - 1; i > 0; i--)
		expect_direct_delivery(i, 1);

	start(0, IBV_QPT_RC, wait_for_parent);
	for (unsigned int i = 0; i < CHILDREN; i++)
		expect_direct_delivery(i, 0);
	for (unsigned int i = 0; i < CHILDREN; i++)
		finish(i);
}

/* Leaves the group with a program that is out of date: all goes to its first socket. */
static void spoil_steering(void)
{
	const struct sockaddr_in address = {
		AF_INET, htons(4791), { inet_addr("127.0.0.5") }, { 0 }
	};
	const struct sock_fprog program = { 1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0) };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){ 1 }, sizeof(int)), 0);
	assert_int_equal(bind(fd, (const void *)&address, sizeof(address)), 0);
	assert_int_equal(
		setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program)), 0);
	close(fd);
}

static void receive_one(struct endpoint *endpoint, const struct contact *parent, int socket)
{
	post_receive(endpoint, 0, 100);
	rendezvous(socket);
	assert_int_equal(expect_completion(endpoint->cq, IBV_WC_SUCCESS).byte_len, 100);
	rendezvous(socket);
}

/* UC does not send again, so only forwarding gets it there. */
static void a_packet_for_another_process_is_forwarded(void **state)
{
	start(0, IBV_QPT_UC, wait_for_parent);
	start(1, IBV_QPT_UC, receive_one);
	rendezvous(remotes[1].socket);
	spoil_steering();
	post_send(&locals[1], 0, 100);
	finish(1);
	finish(0);
}

/* With an argument, it runs only what survives lost packets. */
int main(int argc, char **argv)
{
	const struct CMUnitTest reliable[] = {
		cmocka_unit_test(data_arrives_whole_from_several_qps),
		cmocka_unit_test(each_atomic_operation_is_done_once),
	};
	const struct CMUnitTest others[] = {
		cmocka_unit_test(a_wrong_key_is_refused),
		cmocka_unit_test(long_messages_arrive_whole_at_every_mtu),
		cmocka_unit_test(a_write_from_memory_that_faults_sends_nothing),
		cmocka_unit_test(a_read_of_memory_that_faults_gets_only_a_nak),
		cmocka_unit_test(a_read_from_a_peer_with_a_larger_mtu_fails),
		cmocka_unit_test(keys_cannot_be_guessed_from_each_other),
		cmocka_unit_test(a_datagram_can_be_answered_by_its_grh),
		cmocka_unit_test(each_datagram_has_its_own_hop_limit),
		cmocka_unit_test(a_qp_takes_packets_only_from_its_peer),
		cmocka_unit_test(processes_share_the_port_whoever_is_stopped_or_killed),
		cmocka_unit_test(a_packet_for_another_process_is_forwarded),
	};

	return cmocka_run_group_tests(reliable, set_up_nodes, NULL) ||
	       (argc == 1 && cmocka_run_group_tests(others, NULL, NULL));
}
