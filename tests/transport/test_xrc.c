/* XRC: domains, and sends that name the SRQ which is to receive them. */
#include <fcntl.h>
#include <stdio.h>

#include "support/endpoint.h"

static struct ibv_xrcd *open_domain(struct ibv_context *context, int fd, int flags)
{
	struct ibv_xrcd_init_attr attr = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd,
					   flags };

	return ibv_open_xrcd(context, &attr);
}

static struct ibv_srq *create_srq(struct endpoint *endpoint, struct ibv_xrcd *domain, size_t offset)
{
	struct ibv_srq_init_attr_ex attr = {
		.attr = { .max_wr = 4, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = endpoint->pd,
		.xrcd = domain,
		.cq = endpoint->cq,
	};
	struct ibv_sge part = buffer_part(endpoint, offset, 8);
	struct ibv_recv_wr request = { .wr_id = offset, .sg_list = &part, .num_sge = 1 }, *bad;
	struct ibv_srq *srq = ibv_create_srq_ex(endpoint->context, &attr);

	assert_non_null(srq);
	assert_int_equal(ibv_post_srq_recv(srq, &request, &bad), 0);
	return srq;
}

static void send_to(struct endpoint *from, struct ibv_srq *srq, enum ibv_wc_status status)
{
	struct ibv_sge part = buffer_part(from, 0, 8);
	struct ibv_send_wr *bad;
	struct ibv_send_wr request = {
		.sg_list = &part,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
	};

	assert_int_equal(ibv_get_srq_num(srq, &request.qp_type.xrc.remote_srqn), 0);
	assert_int_equal(ibv_post_send(from->qp, &request, &bad), 0);
	expect_completion(from->cq, status);
}

static void a_send_reaches_any_srq_of_the_domain(void **state)
{
	struct ibv_qp_init_attr_ex target = { .qp_type = IBV_QPT_XRC_RECV,
					      .comp_mask = IBV_QP_INIT_ATTR_XRCD };
	struct ibv_xrcd *domains[3];
	struct ibv_srq *srqs[3];
	struct ibv_qp_init_attr sender;
	FILE *name = tmpfile();
	struct endpoint a, b;

	endpoint_open(&a, 0);
	endpoint_open(&b, 1);
	domains[0] = target.xrcd = open_domain(b.context, fileno(name), O_CREAT);
	domains[1] = open_domain(b.context, fileno(name), 0);
	domains[2] = open_domain(b.context, -1, O_CREAT);
	for (size_t i = 0; i < 3; i++)
		srqs[i] = create_srq(&b, domains[i], 8 * i);
	b.qp = ibv_create_qp_ex(b.context, &target);
	sender = default_qp(&a, IBV_QPT_XRC_SEND);
	sender.recv_cq = NULL;
	sender.cap.max_recv_wr = 0;
	a.qp = ibv_create_qp(a.pd, &sender);
	assert_true(a.qp && b.qp);
	endpoints_connect(&a, &b);

	strcpy((char *)a.buffer, "payload");
	for (size_t i = 2; i--;) {
		send_to(&a, srqs[i], IBV_WC_SUCCESS);
		assert_int_equal(expect_completion(b.cq, IBV_WC_SUCCESS).wr_id, 8 * i);
		assert_string_equal((char *)b.buffer + 8 * i, "payload");
	}
	send_to(&a, srqs[2], IBV_WC_REM_INV_REQ_ERR);

	assert_int_equal(ibv_destroy_qp(b.qp), 0);
	b.qp = NULL;
	for (size_t i = 0; i < 3; i++) {
		assert_int_equal(ibv_close_xrcd(domains[i]), EBUSY);
		assert_int_equal(ibv_destroy_srq(srqs[i]), 0);
		assert_int_equal(ibv_close_xrcd(domains[i]), 0);
	}
	fclose(name);
	pair_close(&a, &b);
}

static void open_from_another_process(void *name)
{
	assert_refused(open_domain(open_device(0), fileno(name), O_CREAT), EOPNOTSUPP);
}

static void a_file_names_a_domain_while_it_is_open(void **state)
{
	struct ibv_context *context = open_device(0);
	FILE *name = tmpfile();
	struct ibv_xrcd *domain = open_domain(context, fileno(name), O_CREAT | O_EXCL);

	assert_non_null(domain);
	assert_refused(open_domain(context, fileno(name), O_CREAT | O_EXCL), EINVAL);
	assert_refused(open_domain(context, 999, O_CREAT), EBADF);
	expect_child_success(start_child(open_from_another_process, name));
	assert_int_equal(ibv_close_xrcd(domain), 0);
	assert_refused(open_domain(context, fileno(name), 0), EAGAIN);
	fclose(name);
	ibv_close_device(context);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_send_reaches_any_srq_of_the_domain),
		cmocka_unit_test(a_file_names_a_domain_while_it_is_open),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
