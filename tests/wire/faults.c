/* Faults whose work differs between nodes. This process's own fabric is $HOME_NODE. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "wire/children.h"

#define AT_HOME "RTALLY_FABRIC=$HOME_NODE "

static void run(const char *command)
{
	assert_int_equal(system(command), 0);
}

static void set_fault(const char *command, uint32_t qp_number)
{
	char line[200];

	snprintf(line, sizeof(line), "%s --qp %u >/dev/null", command, qp_number);
	run(line);
}

static int clear_faults(void **state)
{
	return system("rtally fault clear && " AT_HOME "rtally fault clear");
}

static void a_qp_asks_for_acks_whatever_the_mtu_of_another(void **state)
{
	const char *const faults[] = { AT_HOME "rtally fault drop --nth 1 -d mlx5_0",
				       AT_HOME "rtally fault delay 1ms -d mlx5_0" };

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		start_with_mtus(0, IBV_MTU_1024, IBV_MTU_1024);
		start_with_mtus(1, IBV_MTU_4096, IBV_MTU_4096);
		/* Long, so that earlier QPs no longer count as sharing the window. */
		transfer(&locals[0], &remotes[0].contact, IBV_WR_RDMA_WRITE, HALF, IBV_WC_SUCCESS);
		set_fault(faults[i], locals[1].qp->qp_num);
		transfer(&locals[1], &remotes[1].contact, IBV_WR_RDMA_WRITE, HALF, IBV_WC_SUCCESS);
		finish(1);
		finish(0);
	}
}

/* With a window of one packet, these would take 512 round trips each. */
static void late_answers_do_not_keep_the_window_small(void **state)
{
	start_with_mtus(0, IBV_MTU_1024, IBV_MTU_1024);
	set_fault("rtally fault delay 140ms --answers -d mlx5_1", remotes[0].contact.qp_number);
	for (int i = 0; i < 2; i++)
		transfer(&locals[0], &remotes[0].contact, IBV_WR_RDMA_WRITE, HALF, IBV_WC_SUCCESS);
	finish(0);
}

static void a_fault_numbers_one_ack_for_each_message(void **state)
{
	start_with_mtus(0, IBV_MTU_1024, IBV_MTU_1024);
	set_fault("rtally fault delay 1us --answers --nth 3 -d mlx5_1",
		  remotes[0].contact.qp_number);
	for (int i = 0; i < 3; i++) {
		run("rtally fault list --json | jq -e '.faults[0].fired == 0' >/dev/null");
		transfer(&locals[0], &remotes[0].contact, IBV_WR_RDMA_WRITE, HALF, IBV_WC_SUCCESS);
	}
	run("rtally fault list --json | jq -e '.faults[0].fired == 1' >/dev/null");
	finish(0);
}

static void never_time_out(unsigned int i)
{
	struct ibv_qp_attr attr =
		connection_to(&remotes[i].contact.gid, remotes[i].contact.qp_number);

	attr.timeout = 0;
	qp_move(locals[i].qp, IBV_QPS_RESET);
	qp_start(locals[i].qp, attr);
}

/* The child has a second QP, which is connected to the parent's locals[1]. */
static void serve_two(struct endpoint *endpoint, const struct contact *parent, int socket)
{
	struct contact own;
	struct endpoint second;
	uint32_t parents;

	endpoint_open(&second, 1);
	endpoint_add_qp(&second, IBV_QPT_RC);
	assert_int_equal(read(socket, &parents, sizeof(parents)), sizeof(parents));
	endpoint_connect(&second, &parent->gid, parents);
	own = contact_of(&second);
	assert_int_equal(write(socket, &own, sizeof(own)), sizeof(own));
	rendezvous(socket);
}

static void a_delayed_answer_holds_up_only_its_qp_and_only_until_cleared(void **state)
{
	struct contact second;

	start(0, IBV_QPT_RC, serve_two);
	never_time_out(0);
	endpoint_open(&locals[1], 0);
	endpoint_add_qp(&locals[1], IBV_QPT_RC);
	assert_int_equal(write(remotes[0].socket, &locals[1].qp->qp_num, sizeof(uint32_t)),
			 sizeof(uint32_t));
	assert_true(is_readable(remotes[0].socket, PATIENCE_MS));
	assert_int_equal(read(remotes[0].socket, &second, sizeof(second)), sizeof(second));
	endpoint_connect(&locals[1], &second.gid, second.qp_number);
	set_fault("rtally fault delay 3600s --answers --nth 1 -d mlx5_1",
		  remotes[0].contact.qp_number);
	set_fault("rtally fault delay 1ms --answers -d mlx5_1", second.qp_number);

	fill_with_pattern(locals[0].buffer, 50000, 1);
	post_one_sided(&locals[0], &remotes[0], IBV_WR_RDMA_WRITE, 0, 0, 50000);
	post_one_sided(&locals[0], &remotes[0], IBV_WR_RDMA_READ, HALF, 0, 50000);
	transfer(&locals[1], &second, IBV_WR_RDMA_WRITE, 8, IBV_WC_SUCCESS);
	expect_no_completion(locals[0].cq);
	run("rtally fault clear");
	expect_completion(locals[0].cq, IBV_WC_SUCCESS);
	expect_completion(locals[0].cq, IBV_WC_SUCCESS);
	assert_memory_equal(locals[0].buffer + HALF, locals[0].buffer, 50000);
	endpoint_close(&locals[1]);
	finish(0);
}

static void expect_five_reads(struct endpoint *endpoint, const struct contact *parent, int socket)
{
	uint64_t before = port_counter(1, "rx_read_requests");

	rendezvous(socket);
	rendezvous(socket);
	assert_int_equal(port_counter(1, "rx_read_requests") - before, 5);
	rendezvous(socket);
	rendezvous(socket);
}

static void a_long_read_is_one_message_at_both_ends(void **state)
{
	const uint32_t lengths[] = { 61440, 61440, 2 * 61440, HALF, 8 };

	start(0, IBV_QPT_RC, expect_five_reads);
	rendezvous(remotes[0].socket);
	set_fault(AT_HOME "rtally fault drop --nth 7 -d mlx5_0", locals[0].qp->qp_num);
	set_fault("rtally fault access-error --nth 6 -d mlx5_1", remotes[0].contact.qp_number);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		transfer(&locals[0], &remotes[0].contact, IBV_WR_RDMA_READ, lengths[i],
			 IBV_WC_SUCCESS);
	run(AT_HOME "rtally fault list --json | jq -e '.faults[0].fired == 0' >/dev/null");
	rendezvous(remotes[0].socket);
	rendezvous(remotes[0].socket);
	transfer(&locals[0], &remotes[0].contact, IBV_WR_RDMA_READ, HALF, IBV_WC_REM_ACCESS_ERR);
	finish(0);
}

/* The second request is as long as the part of the first that is not sent again. */
static void a_write_that_resumes_after_an_rnr_nak_has_not_changed(void **state)
{
	struct ibv_sge parts[2];
	struct ibv_send_wr first, second;

	start_with_mtus(0, IBV_MTU_1024, IBV_MTU_1024);
	set_fault("rtally fault rnr --nth 1 -d mlx5_1", remotes[0].contact.qp_number);
	fill_with_pattern(locals[0].buffer, BUFFER_SIZE, 1);
	parts[0] = buffer_part(&locals[0], 0, 4096 + 100);
	parts[1] = buffer_part(&locals[0], HALF + 1, 4096);
	first = request_for(IBV_WR_RDMA_WRITE_WITH_IMM, &parts[0], 1, &remotes[0].contact, 0);
	second = request_for(IBV_WR_RDMA_WRITE, &parts[1], 1, &remotes[0].contact, HALF);
	first.next = &second;
	post_request(locals[0].qp, first);
	expect_completion(locals[0].cq, IBV_WC_SUCCESS);
	expect_completion(locals[0].cq, IBV_WC_SUCCESS);
	finish(0);
}

static enum ending {
	DESTROYS_QP,
	CLOSES_DEVICE,
	CALLS_EXIT,
	SKIPS_DESTRUCTORS,
} ending;

static void end_after_a_receive(struct endpoint *endpoint, const struct contact *parent, int socket)
{
	post_receive(endpoint, 0, 100);
	rendezvous(socket);
	expect_completion(endpoint->cq, IBV_WC_SUCCESS);
	if (ending == DESTROYS_QP) {
		assert_int_equal(ibv_destroy_qp(endpoint->qp), 0);
		rendezvous(socket);
	} else if (ending == CLOSES_DEVICE) {
		endpoint_close(endpoint);
	} else if (ending == CALLS_EXIT) {
		exit(0);
	}
	_exit(0);
}

static void a_delayed_ack_outlives_its_responder(void **state)
{
	for (ending = DESTROYS_QP; ending <= SKIPS_DESTRUCTORS; ending++) {
		start(0, IBV_QPT_RC, end_after_a_receive);
		never_time_out(0);
		set_fault("rtally fault delay 2ms --answers -d mlx5_1",
			  remotes[0].contact.qp_number);
		rendezvous(remotes[0].socket);
		transfer(&locals[0], &remotes[0].contact, IBV_WR_SEND, 100, IBV_WC_SUCCESS);
		if (ending == DESTROYS_QP)
			rendezvous(remotes[0].socket);
		expect_child_success(remotes[0].pid);
		forget(0);
	}
}

#define TEST(name) cmocka_unit_test_teardown(name, clear_faults)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_qp_asks_for_acks_whatever_the_mtu_of_another),
		TEST(late_answers_do_not_keep_the_window_small),
		TEST(a_fault_numbers_one_ack_for_each_message),
		TEST(a_delayed_answer_holds_up_only_its_qp_and_only_until_cleared),
		TEST(a_long_read_is_one_message_at_both_ends),
		TEST(a_write_that_resumes_after_an_rnr_nak_has_not_changed),
		TEST(a_delayed_ack_outlives_its_responder),
	};

	return cmocka_run_group_tests(tests, set_up_nodes, NULL);
}
