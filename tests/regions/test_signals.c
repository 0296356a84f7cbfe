/* The program's own SIGSEGV and SIGBUS, beside the NIC's. Each case runs in a fresh process. */
#include <fenv.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "regions/rig.h"

static char *trap;
static struct ibv_mr *trap_mr;
static char alternate_stack[1 << 16];

static volatile sig_atomic_t calls;
static sigset_t mask_in_handler;
static bool on_alternate_stack;
static void *fault_address;
static sigjmp_buf way_out;

/* From here on the NIC has its handler, and any touch of `trap` faults. */
static void start_nic(void)
{
	rig_open(NULL);
	trap = map_at(NULL, PAGE);
	trap_mr = must_register(trap, PAGE, ALL_RIGHTS);
	mprotect(trap, PAGE, PROT_NONE);
}

/* A local buffer is read inside the call that posts it, and so by this thread. */
static void expect_nic_to_survive(void)
{
	sig_atomic_t before = calls;

	assert_int_equal(send_from(trap_mr, trap, 64), IBV_WC_LOC_PROT_ERR);
	assert_int_equal(write_to(trap_mr, trap, 64), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(calls, before);
}

static void touch_trap(void)
{
	*(volatile char *)trap = 1;
}

/* NOLINTBEGIN(bugprone-signal-handler): these are plain system calls, which POSIX does not list */
static void repair(int number)
{
	stack_t stack;

	calls++;
	sigprocmask(SIG_BLOCK, NULL, &mask_in_handler);
	sigaltstack(NULL, &stack);
	on_alternate_stack = stack.ss_flags & SS_ONSTACK;
	mprotect(trap, PAGE, PROT_READ | PROT_WRITE);
}
/* NOLINTEND(bugprone-signal-handler) */

static void repair_with_info(int number, siginfo_t *info, void *context)
{
	fault_address = info->si_addr;
	repair(number);
}

static void expect_handler_to_run(void)
{
	sig_atomic_t before = calls;

	touch_trap();
	assert_int_equal(calls, before + 1);
	mprotect(trap, PAGE, PROT_NONE);
}

static void install_with_everything(void)
{
	struct sigaction action = { .sa_sigaction = repair_with_info,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER };

	sigaddset(&action.sa_mask, SIGUSR1);
	sigaltstack(&(stack_t){ .ss_sp = alternate_stack, .ss_size = sizeof(alternate_stack) },
		    NULL);
	assert_int_equal(sigaction(SIGSEGV, &action, NULL), 0);
}

static void expect_everything_kept(void)
{
	struct sigaction action;

	expect_nic_to_survive();
	expect_handler_to_run();
	assert_ptr_equal(fault_address, trap);
	assert_true(on_alternate_stack);
	assert_true(sigismember(&mask_in_handler, SIGUSR1));
	assert_false(sigismember(&mask_in_handler, SIGSEGV));
	assert_int_equal(sigaction(SIGSEGV, NULL, &action), 0);
	assert_true(action.sa_sigaction == repair_with_info);
	expect_nic_to_survive();
}

static void handler_from_before(void)
{
	install_with_everything();
	start_nic();
	expect_everything_kept();
}

static void handler_from_after(void)
{
	start_nic();
	install_with_everything();
	expect_everything_kept();
}

static void handler_by_signal(void)
{
	start_nic();
	assert_true(signal(SIGSEGV, repair) == SIG_DFL);
	expect_nic_to_survive();
	expect_handler_to_run();
	expect_handler_to_run();
	assert_true(sigismember(&mask_in_handler, SIGSEGV));
	assert_true(signal(SIGSEGV, SIG_DFL) == repair);
	expect_nic_to_survive();
}

static void handler_for_one_signal(void)
{
	start_nic();
	sysv_signal(SIGSEGV, repair);
	expect_nic_to_survive();
	expect_handler_to_run();
	expect_nic_to_survive();
	assert_true(signal(SIGSEGV, SIG_DFL) == SIG_DFL);
}

static void jump_out(int number)
{
	siglongjmp(way_out, 1);
}

static void handler_that_leaves_the_signal_blocked(void)
{
	start_nic();
	signal(SIGSEGV, jump_out);
	expect_nic_to_survive();
	if (!sigsetjmp(way_out, 0))
		touch_trap();
	expect_nic_to_survive();
}

static void thread_that_blocks_everything(void)
{
	sigset_t mask;

	start_nic();
	expect_nic_to_survive();
	sigfillset(&mask);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	expect_nic_to_survive();
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	assert_true(sigismember(&mask, SIGSEGV) && sigismember(&mask, SIGBUS));
}

static void rounding_mode_is_kept(void)
{
	start_nic();
	fesetround(FE_UPWARD);
	expect_nic_to_survive();
	assert_int_equal(fegetround(), FE_UPWARD);
}

static void ignored_signal_is_sent(void)
{
	start_nic();
	signal(SIGBUS, SIG_IGN);
	raise(SIGBUS);
	expect_nic_to_survive();
}

static void own_fault(void)
{
	start_nic();
	touch_trap();
}

static void own_fault_while_ignored(void)
{
	signal(SIGSEGV, SIG_IGN);
	own_fault();
}

static void signal_is_sent(void)
{
	start_nic();
	raise(SIGBUS);
}

struct scenario {
	const char *name;
	void (*run)(void);
	int fatal_signal;
};

static const struct scenario scenarios[] = {
	{ "handler from before", handler_from_before, 0 },
	{ "handler from after", handler_from_after, 0 },
	{ "handler by signal()", handler_by_signal, 0 },
	{ "handler for one signal", handler_for_one_signal, 0 },
	{ "handler that leaves the signal blocked", handler_that_leaves_the_signal_blocked, 0 },
	{ "thread that blocks everything", thread_that_blocks_everything, 0 },
	{ "rounding mode is kept", rounding_mode_is_kept, 0 },
	{ "ignored signal is sent", ignored_signal_is_sent, 0 },
	{ "own fault", own_fault, SIGSEGV },
	{ "own fault while ignored", own_fault_while_ignored, SIGSEGV },
	{ "signal is sent", signal_is_sent, SIGBUS },
};

static void run_in_child(void **state)
{
	const struct scenario *scenario = *state;
	pid_t child = fork();
	int status;

	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		signal(SIGSEGV, SIG_DFL);
		signal(SIGBUS, SIG_DFL);
		scenario->run();
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status & ~WCOREFLAG, scenario->fatal_signal);
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(scenarios)];

	for (size_t i = 0; i < ARRAY_SIZE(tests); i++)
		tests[i] = (struct CMUnitTest){ .name = scenarios[i].name,
						.test_func = run_in_child,
						.initial_state = (void *)&scenarios[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
