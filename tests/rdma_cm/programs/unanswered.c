/* unanswered NAME: plays that wait for a scripted peer. test_waits.sh looks at its findings. */
#include <signal.h>
#include <stdlib.h>

#include "rdma_cm/scripted_peer.h"

static void ignore_copies(struct rdma_cm_id *id, enum cm_attribute attribute, unsigned int count)
{
	while (count--) {
		assert_false(skip_to_event(id->channel, 1));
		expect_mad(attribute);
		catch_up(id);
	}
}

/* Its request has met that many timeouts. */
static struct rdma_cm_id *connect_in_vain(enum rdma_port_space space, unsigned int timeouts,
					  struct cm_message *request)
{
	struct rdma_cm_id *id = open_route(space, THERE, 7000);

	assert_int_equal(rdma_connect(id, &terms), 0);
	*request = expect_mad(space == RDMA_PS_UDP ? CM_SIDR_REQ : CM_REQ);
	ignore_copies(id, request->attribute, timeouts);
	return id;
}

static void answer(struct rdma_cm_id *id, const struct cm_message *message,
		   enum cm_attribute attribute)
{
	struct cm_message response = response_to(message, attribute);

	response.reason = attribute == CM_REJ ? CM_REJ_CONSUMER : 0;
	response.service_timeout = 20;
	send_mad(&response);
	expect_no_response();
	catch_up(id);
}

static void destroyed_early(void **state)
{
	struct cm_message req;

	close_id(connect_in_vain(RDMA_PS_TCP, 1, &req));
}

static void destroyed(void **state)
{
	struct cm_message req;

	close_id(connect_in_vain(RDMA_PS_TCP, 2, &req));
}

static void killed(void **state)
{
	struct cm_message req;

	connect_in_vain(RDMA_PS_UDP, 2, &req);
	raise(SIGKILL);
}

static void accepted(void **state)
{
	struct cm_message req;

	answer(connect_in_vain(RDMA_PS_TCP, 3, &req), &req, CM_REP);
}

static void rejected(void **state)
{
	struct cm_message req;

	answer(connect_in_vain(RDMA_PS_TCP, 2, &req), &req, CM_REJ);
}

static void resolved(void **state)
{
	struct cm_message req;

	answer(connect_in_vain(RDMA_PS_UDP, 2, &req), &req, CM_SIDR_REP);
}

/* The timeout that ends an MRA's wait is no unanswered copy. */
static void acknowledged(void **state)
{
	struct cm_message req;
	struct rdma_cm_id *id = connect_in_vain(RDMA_PS_TCP, 2, &req);

	answer(id, &req, CM_MRA);
	ignore_copies(id, CM_REQ, 2);
	close_id(id);
}

static void established(void **state)
{
	struct rdma_cm_id *listener = open_listener(RDMA_PS_TCP, HERE), *id;
	struct cm_message req = request_for(listener), rep;

	send_mad(&req);
	id = next_request(listener);
	assert_int_equal(rdma_accept(id, &terms), 0);
	rep = expect_mad(CM_REP);
	ignore_copies(id, CM_REP, 2);
	answer(id, &rep, CM_RTU);
}

static void one_of_three_accepted(void **state)
{
	struct rdma_cm_id *ids[3];
	struct cm_message req;

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		ids[i] = connect_in_vain(RDMA_PS_TCP, 0, &req);
	for (unsigned int timeout = 0; timeout < 2; timeout++) {
		ignore_copies(ids[0], CM_REQ, 1);
		expect_mad(CM_REQ);
		expect_mad(CM_REQ);
	}
	answer(ids[2], &req, CM_REP);
	close_id(ids[0]);
	close_id(ids[1]);
}

static void dropped_by_fault(void **state)
{
	struct rdma_cm_id *id = open_route(RDMA_PS_TCP, THERE, 7000);

	assert_int_equal(rdma_connect(id, &terms), 0);
	assert_false(skip_to_event(id->channel, 5));
	close_id(id);
}

static void cut_off_by_fault(void **state)
{
	struct cm_message req;
	struct rdma_cm_id *id = connect_in_vain(RDMA_PS_TCP, 0, &req);

	assert_int_equal(system("rtally fault link-down -d mlx5_0"), 0);
	assert_false(skip_to_event(id->channel, 5));
	close_id(id);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest waits[] = {
		cmocka_unit_test(destroyed_early),
		cmocka_unit_test(destroyed),
		cmocka_unit_test(killed),
		cmocka_unit_test(accepted),
		cmocka_unit_test(rejected),
		cmocka_unit_test(resolved),
		cmocka_unit_test(acknowledged),
		cmocka_unit_test(established),
		cmocka_unit_test(one_of_three_accepted),
		cmocka_unit_test(dropped_by_fault),
		cmocka_unit_test(cut_off_by_fault),
		cmocka_unit_test(a_request_is_given_up_after_sixteen_copies),
	};

	if (argc != 2)
		return 2;
	open_peers();
	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(waits, NULL, NULL);
}
