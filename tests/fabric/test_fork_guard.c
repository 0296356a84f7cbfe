/* A fork waits for the NIC's threads to finish what they are doing, but not for ever. */
#include <stdatomic.h>
#include <unistd.h>

#include "nic/core/cm/cm.h"
#include "nic/engine/engine.h"
#include "support/process.h"
#include "support/scratch_fabric.h"

#define JOB_MICROSECONDS 50000

struct lock {
	void (*take)(void), (*release)(void);
};

static struct lock engine = { engine_lock, engine_unlock }, cm = { cm_lock, cm_unlock };
static atomic_bool begun, finished, forked;

static void *do_a_job(void *argument)
{
	struct lock *lock = argument;

	lock->take();
	begun = true;
	usleep(JOB_MICROSECONDS);
	finished = true;
	lock->release();
	/* TSan would call a thread that ended before the fork a leak in the child. */
	while (!forked)
		sched_yield();
	return NULL;
}

static void expect_finished(void *unused)
{
	assert_true(finished);
}

static void fork_during_a_job(struct lock *lock)
{
	pthread_t thread;

	begun = finished = forked = false;
	assert_int_equal(pthread_create(&thread, NULL, do_a_job, lock), 0);
	while (!begun)
		sched_yield();
	expect_child_success(start_child(expect_finished, NULL));
	forked = true;
	pthread_join(thread, NULL);

	/* The fork has let go of it. */
	do_a_job(lock);
}

static void a_fork_waits_for_the_engine(void **state)
{
	fork_during_a_job(&engine);
}

static void a_fork_waits_for_the_connection_manager(void **state)
{
	fork_during_a_job(&cm);
}

static void take_engine_lock(void *unused)
{
	engine_lock();
}

/* As a signal handler would, in the middle of ibv_poll_cq. */
static void the_holder_itself_can_fork(void **state)
{
	engine_lock();
	expect_child_success(start_child(take_engine_lock, NULL));
	engine_unlock();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fork_waits_for_the_engine),
		cmocka_unit_test(a_fork_waits_for_the_connection_manager),
		cmocka_unit_test(the_holder_itself_can_fork),
	};

	return cmocka_run_group_tests(tests, scratch_fabric_open, scratch_fabric_close);
}
