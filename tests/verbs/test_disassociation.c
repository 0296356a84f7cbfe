/* A context whose device has gone answers EIO, but lets its objects be destroyed. */
#include "nic/fabric/attach.h"
#include "nic/fabric/device.h"
#include "support/endpoint.h"

static void only_destroying_still_works(void **state)
{
	const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	struct endpoint a, b;

	pair_open(&a, &b, IBV_QPT_UD);
	assert_int_equal(ibv_attach_mcast(b.qp, &group, 0), 0);
	assert_int_equal(fabric_attach_named(), 0);
	device_by_index(1)->removed = true;

	assert_int_equal(ibv_query_device(b.context, &device), EIO);
	assert_int_equal(ibv_query_port(b.context, PORT, &port), EIO);
	assert_int_equal(ibv_modify_qp(b.qp, &attr, IBV_QP_STATE), EIO);
	assert_refused(ibv_alloc_pd(b.context), EIO);
	assert_refused(ibv_reg_mr(b.pd, b.buffer, 1, 0), EIO);
	assert_int_equal(ibv_query_port(a.context, PORT, &port), 0);
	pair_close(&a, &b);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_destroying_still_works),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
