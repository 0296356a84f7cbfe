/* A poll that gives up its core answers for the moment when it returns. */
#include <sched.h>
#include <unistd.h>

#include "support/endpoint.h"

static struct endpoint a, b;
static _Thread_local bool send_when_yielding;

/* Stands for another process that runs meanwhile. The NIC's calls come here. */
__attribute__((visibility("default"))) int sched_yield(void)
{
	if (send_when_yielding) {
		send_when_yielding = false;
		post_send(&a, 0, 8);
		expect_completion(a.cq, IBV_WC_SUCCESS);
	}
	return 0;
}

static void what_completes_during_a_yield_is_reported(void **state)
{
	struct ibv_wc completion;
	int found = 0;

	pair_open(&a, &b, IBV_QPT_RC);
	post_receive(&b, 0, 8);
	send_when_yielding = true;
	for (int polls = 0; send_when_yielding && polls < 100000; polls++)
		found = ibv_poll_cq(b.cq, 1, &completion);
	assert_int_equal(found, 1);
	pair_close(&a, &b);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_completes_during_a_yield_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
