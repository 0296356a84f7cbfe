/* Registering, changing and importing pinned regions, and what their keys allow. */
#include "regions/rig.h"

static void registration_checks_flags_and_memory(void **state)
{
	char *memory = map_at(NULL, 3 * PAGE);
	uint64_t at = (uintptr_t)memory;

	expect_refused(EINVAL, memory, PAGE, at, IBV_ACCESS_REMOTE_WRITE);
	expect_refused(EINVAL, memory, PAGE, at, IBV_ACCESS_REMOTE_ATOMIC);
	expect_refused(EINVAL, memory, PAGE, at, 1 << 15);
	expect_refused(EINVAL, memory, PAGE, at + 1, 0);
	expect_refused(EINVAL, memory, 0, at, 0);
	expect_refused(EINVAL, memory, SIZE_MAX, at, 0);
	expect_refused(EINVAL, NULL, SIZE_MAX, 0, 0);
	expect_refused(EINVAL, NULL, SIZE_MAX, PAGE, IBV_ACCESS_ON_DEMAND);
	expect_refused(EFAULT, NULL, PAGE, 0, 0);
	must_register(memory, PAGE, IBV_ACCESS_RELAXED_ORDERING);

	mprotect(memory + PAGE, PAGE, PROT_READ);
	expect_refused(EFAULT, memory, PAGE + 1, at, IBV_ACCESS_LOCAL_WRITE);
	expect_refused(EFAULT, memory, PAGE + 1, at, IBV_ACCESS_MW_BIND);
	must_register(memory, 3 * PAGE, IBV_ACCESS_REMOTE_READ);
	munmap(memory + PAGE, PAGE);
	expect_refused(EFAULT, memory, 3 * PAGE, at, 0);
}

static void a_key_opens_its_range_and_rights_only(void **state)
{
	char *memory = map_at(NULL, PAGE);
	struct ibv_mr *mr = must_register(memory + 8, 100, WRITABLE);
	struct ibv_mr *foreign = ibv_reg_mr(ibv_alloc_pd(rig.context), memory, PAGE, WRITABLE);
	struct ibv_mr stale = *mr;

	assert_int_equal(write_to(mr, memory + 7, 2), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(write_to(mr, memory + 8, 101), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(read_from(mr, memory + 8, 1), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(write_to(foreign, memory + 8, 1), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(send_from(foreign, memory + 8, 1), IBV_WC_LOC_PROT_ERR);
	assert_int_equal(rdma(IBV_WR_RDMA_WRITE, mr->rkey ^ 1, (uintptr_t)memory + 8, 1),
			 IBV_WC_REM_ACCESS_ERR);
	assert_null(memchr(memory, 'x', PAGE));

	for (size_t size = 1; size <= 100; size++) {
		assert_int_equal(write_to(mr, memory + 8, size), IBV_WC_SUCCESS);
		assert_int_equal(strlen(memory + 8), size);
	}
	assert_int_equal(ibv_dealloc_pd(foreign->pd), EBUSY);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(write_to(&stale, memory + 8, 1), IBV_WC_REM_ACCESS_ERR);
}

static void peers_address_a_region_by_its_iova(void **state)
{
	char *memory = map_at(NULL, PAGE);
	struct ibv_mr *mr = ibv_reg_mr_iova(rig.pd, memory, PAGE, 0, WRITABLE);

	assert_int_equal(rdma(IBV_WR_RDMA_WRITE, mr->rkey, 0, 3), IBV_WC_SUCCESS);
	assert_string_equal(memory, "xxx");
	assert_int_equal(write_to(mr, memory, 3), IBV_WC_REM_ACCESS_ERR);
}

static void reregistration_changes_rights_domain_and_place(void **state)
{
	char *first = map_at(NULL, PAGE), *second = map_at(NULL, PAGE);
	struct ibv_pd *other = ibv_alloc_pd(rig.context);
	struct ibv_mr *mr = ibv_reg_mr(other, first, PAGE, 0);

	assert_int_equal(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, rig.pd, NULL, 0, 0), 0);
	assert_int_equal(ibv_dealloc_pd(other), 0);
	assert_int_equal(write_to(mr, first, 1), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, WRITABLE), 0);
	assert_int_equal(write_to(mr, first, 1), IBV_WC_SUCCESS);

	assert_int_equal(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, second, PAGE, 0),
			 0);
	assert_int_equal(write_to(mr, first, 1), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(write_to(mr, second, 2), IBV_WC_SUCCESS);
	assert_string_equal(second, "xx");
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void expect_change_refused(int error, struct ibv_mr *mr, int flags, void *to, int access)
{
	assert_int_equal(ibv_rereg_mr(mr, flags, NULL, to, to ? PAGE : 0, access),
			 IBV_REREG_MR_ERR_CMD);
	assert_int_equal(errno, error);
}

static void a_failed_reregistration_leaves_the_region(void **state)
{
	char *memory = map_at(NULL, 2 * PAGE);
	struct ibv_mr *mr = must_register(memory, PAGE, IBV_ACCESS_REMOTE_READ);

	mprotect(memory, PAGE, PROT_READ);
	munmap(memory + PAGE, PAGE);
	expect_change_refused(EFAULT, mr, IBV_REREG_MR_CHANGE_TRANSLATION, memory + PAGE, 0);
	expect_change_refused(EFAULT, mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, WRITABLE);
	expect_change_refused(EINVAL, mr, IBV_REREG_MR_CHANGE_ACCESS, NULL,
			      IBV_ACCESS_REMOTE_WRITE);
	expect_change_refused(EOPNOTSUPP, mr, IBV_REREG_MR_CHANGE_ACCESS, NULL,
			      IBV_ACCESS_ON_DEMAND);
	assert_int_equal(read_from(mr, memory, PAGE), IBV_WC_SUCCESS);
}

static void an_imported_region_has_the_same_keys(void **state)
{
	struct ibv_context *context = ibv_import_device(dup(rig.context->cmd_fd));
	struct ibv_mr *mr;

	assert_non_null(context);
	mr = ibv_import_mr(ibv_import_pd(context, rig.pd->handle), rig.local_mr->handle);
	assert_non_null(mr);
	assert_int_equal(mr->lkey, rig.local_mr->lkey);
	assert_int_equal(mr->rkey, rig.local_mr->rkey);
	assert_int_equal(mr->length, LOCAL_SIZE);
	assert_null(ibv_import_mr(mr->pd, 1000));
	assert_int_equal(ibv_close_device(context), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(registration_checks_flags_and_memory),
		rig_test(a_key_opens_its_range_and_rights_only),
		rig_test(peers_address_a_region_by_its_iova),
		rig_test(reregistration_changes_rights_domain_and_place),
		rig_test(a_failed_reregistration_leaves_the_region),
		rig_test(an_imported_region_has_the_same_keys),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
