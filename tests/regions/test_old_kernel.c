/* Regions where the kernel has neither userfaultfd nor MADV_POPULATE_*, as before Linux 5.11. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "regions/rig.h"

static int hide_newer_calls(void **state)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, MADV_POPULATE_READ, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = { ARRAY_SIZE(steps), steps };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

static void pinning_checks_memory_and_keeps_its_contents(void **state)
{
	char *memory = map_at(NULL, 2 * PAGE);

	assert_int_equal(madvise(memory, PAGE, MADV_POPULATE_WRITE), -1);
	memory[0] = 'k';
	must_register(memory, 2 * PAGE, ALL_RIGHTS);
	assert_string_equal(memory, "k");
	mprotect(memory + PAGE, PAGE, PROT_READ);
	expect_refused(EFAULT, memory, 2 * PAGE, 0, ALL_RIGHTS);
	must_register(memory, 2 * PAGE, 0);
	munmap(memory + PAGE, PAGE);
	expect_refused(EFAULT, memory, 2 * PAGE, 0, 0);
}

static void pages_are_counted(void **state)
{
	char *memory = map_at(NULL, 8 * PAGE);
	struct ibv_mr *mr = must_register(memory, 8 * PAGE, ON_DEMAND);

	assert_int_equal(write_to(mr, memory, 8 * PAGE), IBV_WC_SUCCESS);
	munmap(memory, 2 * PAGE);
	assert_int_equal(write_to(mr, memory, 8 * PAGE), IBV_WC_REM_ACCESS_ERR);
	expect_counts(8, 2, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(pinning_checks_memory_and_keeps_its_contents),
		rig_test(pages_are_counted),
	};

	return cmocka_run_group_tests(tests, hide_newer_calls, NULL);
}
