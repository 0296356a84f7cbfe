/* A seed hits the same messages of the same program, however that program is paced. */
#include <sys/mman.h>

#include "faults/scene.h"

#define MESSAGES 60

struct trial {
	enum ibv_qp_type type;
	unsigned int seed;
	uint32_t burst;
	bool apart;
	uint64_t outcome; /* UD: a bit for each message that arrived. RC: how many were dropped */
};

static void run_trial(void *argument)
{
	struct trial *trial = argument;
	uint64_t id, dropped;

	(trial->apart ? scene_apart : scene_together)(NULL);
	scene_open(trial->type, TIMEOUT_1_MS);
	id = fault("drop --rate 25%% --seed %u", trial->seed);
	at_far(post_receives, MESSAGES);
	for (uint32_t first = 0; first < MESSAGES; first += trial->burst) {
		send_numbers(first, trial->burst);
		expect_sent(trial->burst);
	}
	dropped = times_fired(id);
	assert_in_range(dropped, MESSAGES / 10, MESSAGES / 2);
	trial->outcome = trial->type == IBV_QPT_RC ? dropped : 0;
	for (uint64_t i = 0; trial->type == IBV_QPT_UD && i < MESSAGES - dropped; i++)
		trial->outcome |= UINT64_C(1) << at_far(receive_number, 0);
	scene_close(NULL);
}

/* Each is a process of its own, whose QPs have other numbers than the last one's. */
static uint64_t outcome_of(struct trial plan)
{
	struct trial *trial = mmap(NULL, sizeof(*trial), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	*trial = plan;
	expect_child_success(start_child(run_trial, trial));
	plan = *trial;
	munmap(trial, sizeof(*trial));
	return plan.outcome;
}

static void the_same_datagrams_are_lost(void **state)
{
	uint64_t arrived = outcome_of((struct trial){ IBV_QPT_UD, 1, 1, false, 0 });

	assert_int_equal(outcome_of((struct trial){ IBV_QPT_UD, 1, 30, true, 0 }), arrived);
	assert_int_not_equal(outcome_of((struct trial){ IBV_QPT_UD, 2, 1, false, 0 }), arrived);
}

static void retransmissions_do_not_move_the_hits(void **state)
{
	for (unsigned int seed = 1; seed <= 3; seed++) {
		uint64_t dropped = outcome_of((struct trial){ IBV_QPT_RC, seed, 1, false, 0 });

		assert_int_equal(outcome_of((struct trial){ IBV_QPT_RC, seed, 6, false, 0 }),
				 dropped);
		assert_int_equal(outcome_of((struct trial){ IBV_QPT_RC, seed, 60, true, 0 }),
				 dropped);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_same_datagrams_are_lost),
		cmocka_unit_test(retransmissions_do_not_move_the_hits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
