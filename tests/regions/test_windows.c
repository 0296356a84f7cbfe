/* Memory windows of both types. The responder binds them, and the requester uses them. */
#include "regions/rig.h"

#define BINDABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)
#define OFFSET 64
#define LENGTH 32

static struct ibv_mw_bind_info part_of(struct ibv_mr *mr, unsigned int access)
{
	return (struct ibv_mw_bind_info){ mr, (uintptr_t)mr->addr + OFFSET, LENGTH, access };
}

static struct ibv_mw_bind_info writable_part(unsigned int region_access)
{
	return part_of(must_register(map_at(NULL, PAGE), PAGE, region_access),
		       IBV_ACCESS_REMOTE_WRITE);
}

static enum ibv_wc_status bind_on(struct ibv_qp *qp, struct ibv_mw *window,
				  struct ibv_mw_bind_info info)
{
	struct ibv_send_wr request = { .opcode = IBV_WR_BIND_MW,
				       .bind_mw = { window, ibv_inc_rkey(window->rkey), info } };
	enum ibv_wc_status status;

	if (window->type == IBV_MW_TYPE_1) {
		assert_int_equal(
			ibv_bind_mw(qp, window, &(struct ibv_mw_bind){ .bind_info = info }), 0);
		return outcome_on(qp);
	}
	status = run_request(qp, &request);
	if (status == IBV_WC_SUCCESS)
		window->rkey = request.bind_mw.rkey;
	return status;
}

static struct ibv_mw *bound_window(enum ibv_mw_type type, struct ibv_mw_bind_info info)
{
	struct ibv_mw *window = ibv_alloc_mw(rig.pd, type);

	assert_non_null(window);
	assert_int_equal(bind_on(rig.responder, window, info), IBV_WC_SUCCESS);
	return window;
}

static bool can_write(uint32_t key, uint64_t address, size_t size)
{
	enum ibv_wc_status status = rdma(IBV_WR_RDMA_WRITE, key, address, size);

	assert_true(status == IBV_WC_SUCCESS || status == IBV_WC_REM_ACCESS_ERR);
	return status == IBV_WC_SUCCESS;
}

static enum ibv_wc_status invalidate_on(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t key)
{
	return run_request(qp, &(struct ibv_send_wr){ .opcode = opcode, .invalidate_rkey = key });
}

static void a_window_opens_its_range_and_rights_only(void **state)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		struct ibv_mw_bind_info info = writable_part(BINDABLE);
		struct ibv_mw *window = bound_window(type, info);
		uint32_t key = window->rkey;

		assert_true(can_write(key, info.addr, LENGTH));
		assert_int_equal(strlen((char *)info.mr->addr + OFFSET), LENGTH);
		assert_false(can_write(key, info.addr, LENGTH + 1));
		assert_false(can_write(key, info.addr - 1, 1));
		assert_false(can_write(key - 1, info.addr, 1));
		assert_false(can_write(info.mr->rkey, info.addr, 1));
		assert_int_equal(rdma(IBV_WR_RDMA_READ, key, info.addr, 1), IBV_WC_REM_ACCESS_ERR);
		assert_int_equal(send_from(&(struct ibv_mr){ .lkey = key },
					   (char *)info.mr->addr + OFFSET, 1),
				 IBV_WC_LOC_PROT_ERR);
		assert_int_equal(ibv_dealloc_mw(window), 0);
		assert_false(can_write(key, info.addr, 1));
	}
}

static void bad_bindings_fail(void **state)
{
	struct ibv_pd *other = ibv_alloc_pd(rig.context);
	struct ibv_mr *foreign = ibv_reg_mr(other, map_at(NULL, PAGE), PAGE, BINDABLE);
	struct ibv_mw_bind_info bad[] = {
		writable_part(IBV_ACCESS_LOCAL_WRITE),
		writable_part(IBV_ACCESS_MW_BIND),
		part_of(foreign, IBV_ACCESS_REMOTE_WRITE),
		writable_part(BINDABLE),
	};
	struct ibv_mw *window = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_2);

	bad[3].length = PAGE;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(bind_on(rig.responder, window, bad[i]), IBV_WC_MW_BIND_ERR);
	assert_int_equal(
		bind_on(rig.responder, ibv_alloc_mw(other, IBV_MW_TYPE_2), writable_part(BINDABLE)),
		IBV_WC_MW_BIND_ERR);
	assert_null(ibv_alloc_mw(rig.pd, 3));
	assert_int_equal(errno, EINVAL);
}

static void type_1_is_rebound_and_unbound_but_not_invalidated(void **state)
{
	struct ibv_mw_bind_info first = writable_part(BINDABLE), second = writable_part(BINDABLE);
	struct ibv_mw *window = bound_window(IBV_MW_TYPE_1, first);

	assert_int_equal(bind_on(rig.requester, window, second), IBV_WC_SUCCESS);
	assert_false(can_write(window->rkey, first.addr, 1));
	assert_int_not_equal(invalidate_on(rig.responder, IBV_WR_LOCAL_INV, window->rkey),
			     IBV_WC_SUCCESS);
	assert_true(can_write(window->rkey, second.addr, 1));
	second.length = 0;
	assert_int_equal(bind_on(rig.responder, window, second), IBV_WC_SUCCESS);
	assert_false(can_write(window->rkey, second.addr, 1));
}

static void type_2_belongs_to_its_qp_until_invalidated(void **state)
{
	struct ibv_mw_bind_info info = writable_part(BINDABLE);
	struct ibv_mw *window = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_2);

	assert_int_equal(bind_on(rig.requester, window, info), IBV_WC_SUCCESS);
	assert_false(can_write(window->rkey, info.addr, 1));
	assert_int_equal(bind_on(rig.requester, window, info), IBV_WC_MW_BIND_ERR);
	assert_int_not_equal(invalidate_on(rig.responder, IBV_WR_LOCAL_INV, window->rkey),
			     IBV_WC_SUCCESS);
	assert_int_equal(invalidate_on(rig.requester, IBV_WR_LOCAL_INV, window->rkey),
			 IBV_WC_SUCCESS);

	assert_int_equal(bind_on(rig.responder, window, info), IBV_WC_SUCCESS);
	assert_true(can_write(window->rkey, info.addr, 1));
	assert_int_equal(invalidate_on(rig.responder, IBV_WR_LOCAL_INV, window->rkey),
			 IBV_WC_SUCCESS);
	assert_false(can_write(window->rkey, info.addr, 1));
}

static enum ibv_wc_status invalidate_by_send(uint32_t key)
{
	struct ibv_recv_wr *refused;

	assert_int_equal(ibv_post_recv(rig.responder, &(struct ibv_recv_wr){ 0 }, &refused), 0);
	return invalidate_on(rig.requester, IBV_WR_SEND_WITH_INV, key);
}

static void a_send_invalidates_type_2_only(void **state)
{
	struct ibv_mw_bind_info info = writable_part(BINDABLE);
	uint32_t key = bound_window(IBV_MW_TYPE_2, info)->rkey;
	struct ibv_wc received;

	assert_int_equal(invalidate_by_send(key), IBV_WC_SUCCESS);
	received = await_completion(rig.responder->recv_cq);
	assert_true(received.wc_flags & IBV_WC_WITH_INV);
	assert_int_equal(received.invalidated_rkey, key);
	assert_false(can_write(key, info.addr, 1));

	assert_int_not_equal(invalidate_by_send(bound_window(IBV_MW_TYPE_1, info)->rkey),
			     IBV_WC_SUCCESS);
	assert_int_not_equal(invalidate_by_send(info.mr->rkey), IBV_WC_SUCCESS);
}

static void a_zero_based_window_faults_in_its_region_and_dies_with_it(void **state)
{
	struct ibv_mw_bind_info info = writable_part(BINDABLE | IBV_ACCESS_ON_DEMAND);
	uint32_t key;

	info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	key = bound_window(IBV_MW_TYPE_2, info)->rkey;
	assert_true(can_write(key, 0, 2));
	assert_string_equal((char *)info.mr->addr + OFFSET, "xx");
	expect_counts(1, 0, 0);
	assert_int_equal(ibv_dereg_mr(info.mr), 0);
	assert_false(can_write(key, 0, 2));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_window_opens_its_range_and_rights_only),
		rig_test(bad_bindings_fail),
		rig_test(type_1_is_rebound_and_unbound_but_not_invalidated),
		rig_test(type_2_belongs_to_its_qp_until_invalidated),
		rig_test(a_send_invalidates_type_2_only),
		rig_test(a_zero_based_window_faults_in_its_region_and_dies_with_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
