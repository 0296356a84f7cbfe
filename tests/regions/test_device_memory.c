/* Device memory, and regions of it. */
#include "regions/rig.h"

#define ZERO_BASED (ALL_RIGHTS | IBV_ACCESS_ZERO_BASED)

static struct ibv_dm *alloc_dm(size_t length)
{
	return ibv_alloc_dm(rig.context, &(struct ibv_alloc_dm_attr){ .length = length });
}

static void the_program_and_its_peers_see_the_same_bytes(void **state)
{
	struct ibv_dm *neighbour = alloc_dm(PAGE), *dm = alloc_dm(PAGE + 64);
	struct ibv_mr *mr = ibv_reg_dm_mr(rig.pd, dm, PAGE - 8, 16, ZERO_BASED);
	char bytes[16];

	assert_non_null(mr);
	assert_int_equal(rdma(IBV_WR_RDMA_WRITE, mr->rkey, 4, 8), IBV_WC_SUCCESS);
	assert_int_equal(rdma(IBV_WR_RDMA_WRITE, mr->rkey, 9, 8), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_memcpy_from_dm(bytes, ibv_import_dm(rig.context, dm->handle), PAGE - 8,
					    sizeof(bytes)),
			 0);
	assert_memory_equal(bytes, "\0\0\0\0xxxxxxxx\0\0\0", sizeof(bytes));

	assert_int_equal(ibv_memcpy_to_dm(dm, PAGE - 8, "dram", 4), 0);
	assert_int_equal(ibv_memcpy_to_dm(neighbour, PAGE - 8, "else", 4), 0);
	assert_int_equal(send_from(mr, NULL, 4), IBV_WC_SUCCESS);
	assert_memory_equal(rig.local, "dram", 4);

	assert_int_equal(ibv_free_dm(dm), EBUSY);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(ibv_free_dm(dm), 0);
}

static void it_runs_out_and_comes_back(void **state)
{
	struct ibv_device_attr_ex attr;
	struct ibv_dm *all;

	assert_int_equal(ibv_query_device_ex(rig.context, NULL, &attr), 0);
	assert_null(alloc_dm(0));
	all = alloc_dm(attr.max_dm_size);
	assert_non_null(all);
	assert_refused(ibv_reg_dm_mr(rig.pd, all, 1, attr.max_dm_size, ZERO_BASED), EINVAL);
	assert_int_equal(ibv_dereg_mr(ibv_reg_dm_mr(rig.pd, all, 0, 0, ZERO_BASED)), 0);
	assert_null(alloc_dm(1));
	assert_int_equal(ibv_free_dm(all), 0);
	assert_non_null(alloc_dm(1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(the_program_and_its_peers_see_the_same_bytes),
		rig_test(it_runs_out_and_comes_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
