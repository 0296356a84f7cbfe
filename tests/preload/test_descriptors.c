/* An open device follows its descriptor through dup, close, fork and exec. */
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "support/process.h"
#include "support/unit.h"

#define DEVICE "/dev/infiniband/uverbs1"
#define DESCRIPTORS_SEARCHED 2048

static bool is_device(int fd)
{
	struct ib_uverbs_ioctl_hdr too_short = { 0 };
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) &&
	       status.st_rdev == makedev(231, 193) && ioctl(fd, RDMA_VERBS_IOCTL, &too_short) < 0 &&
	       errno != ENOTTY;
}

/* These go round the wrappers. */
static bool is_open(int fd)
{
	return syscall(SYS_fcntl, fd, F_GETFD) >= 0;
}

static int count_open(void)
{
	int count = 0;

	for (int fd = 0; fd < DESCRIPTORS_SEARCHED; fd++)
		count += is_open(fd);
	return count;
}

static void every_duplicate_is_the_device(void **state)
{
	int before = count_open();
	int fd = open(DEVICE, O_RDWR);
	const int copies[] = { dup(fd), dup2(fd, 50), dup3(fd, 51, O_CLOEXEC),
			       fcntl(fd, F_DUPFD, 60), fcntl(fd, F_DUPFD_CLOEXEC, 70) };

	assert_int_equal(dup2(fd, fd), fd);
	assert_true(is_device(fd));
	assert_int_equal(close(fd), 0);
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
		assert_true(is_device(copies[i]));
		assert_int_equal(close(copies[i]), 0);
	}
	assert_int_equal(count_open(), before);
}

static void flags_are_honoured(void **state)
{
	int plain = open(DEVICE, O_RDWR), flagged = open(DEVICE, O_RDWR | O_CLOEXEC | O_NONBLOCK);

	assert_int_equal(fcntl(plain, F_GETFD), 0);
	assert_int_equal(fcntl(flagged, F_GETFD), FD_CLOEXEC);
	assert_true(fcntl(flagged, F_GETFL) & O_NONBLOCK);
	close(plain);
	close(flagged);
}

static void replace_by_dup2(int fd)
{
	dup2(STDERR_FILENO, fd);
	syscall(SYS_close, fd);
}

static void close_by_range(int fd)
{
	close_range(fd, fd, 0);
}

static void a_reused_number_is_an_ordinary_file(void **state)
{
	void (*const ways[])(int) = { replace_by_dup2, close_by_range, closefrom };

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		int fd = open(DEVICE, O_RDWR), ends[2];
		struct stat status;

		ways[i](fd);
		assert_int_equal(pipe(ends), 0);
		assert_int_equal(ends[0], fd);
		assert_int_equal(fstat(fd, &status), 0);
		assert_true(S_ISFIFO(status.st_mode));
		close(ends[0]);
		close(ends[1]);
	}
}

static void marking_for_exec_closes_nothing(void **state)
{
	int fd = open(DEVICE, O_RDWR);

	assert_int_equal(close_range(fd, fd, CLOSE_RANGE_CLOEXEC), 0);
	assert_true(is_device(fd));
	close(fd);
}

/* As Python's subprocess does. */
static void a_vfork_child_leaves_its_parent_alone(void **state)
{
	int fd = open(DEVICE, O_RDWR);
	pid_t child = vfork();

	if (child == 0) {
		/* NOLINTBEGIN(clang-analyzer-unix.Vfork) */
		dup2(fd, STDIN_FILENO);
		close(fd);
		closefrom(STDERR_FILENO + 1);
		/* NOLINTEND(clang-analyzer-unix.Vfork) */
		execl("/bin/true", "true", NULL);
		_exit(1);
	}
	expect_child_success(child);
	assert_true(is_device(fd));
	assert_false(is_device(STDIN_FILENO));
	close(fd);
}

static struct ibv_context *open_context(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = list ? ibv_open_device(list[0]) : NULL;

	ibv_free_device_list(list);
	return context;
}

static void a_forked_child_opens_a_device_of_its_own(void **state)
{
	struct ibv_context *context = open_context();
	struct ibv_pd *pd = ibv_alloc_pd(context);
	pid_t child = fork();

	if (child == 0) {
		closefrom(STDERR_FILENO + 1);
		context = open_context();
		_exit(!context || !ibv_alloc_pd(context));
	}
	expect_child_success(child);
	assert_int_equal(ibv_dealloc_pd(pd), 0);
	assert_int_equal(ibv_close_device(context), 0);
}

/* If the write end of the event pipe were lost, its read end would hang up. */
static void private_descriptors_are_out_of_the_way(void **state)
{
	struct ibv_context *context = open_context();
	struct pollfd events = { context->async_fd, POLLIN, 0 };
	int first = context->async_fd + 1, hidden = first;
	int before = count_open();

	while (hidden < DESCRIPTORS_SEARCHED && !is_open(hidden))
		hidden++;
	assert_in_range(hidden, first + 1, DESCRIPTORS_SEARCHED - 1);
	assert_int_equal(close(hidden), -1);
	assert_int_equal(errno, EBADF);
	assert_int_equal(dup2(STDERR_FILENO, hidden), hidden);
	assert_int_equal(dup2(STDERR_FILENO, first), first);
	assert_int_equal(close_range(first, ~0u, 0), 0);
	closefrom(first);

	assert_false(is_open(first) || is_open(hidden));
	assert_int_equal(count_open(), before);
	assert_int_equal(poll(&events, 1, 0), 0);
	assert_int_equal(ibv_close_device(context), 0);
}

static atomic_bool racing;

static void *keep_using(void *fd)
{
	while (racing) {
		is_device(*(int *)fd);
		sched_yield();
	}
	return NULL;
}

static void closing_may_race_with_use(void **state)
{
	int fd = open(DEVICE, O_RDWR);
	int before = count_open();
	pthread_t user;

	racing = true;
	assert_int_equal(pthread_create(&user, NULL, keep_using, &fd), 0);
	for (int i = 0; i < 2000; i++) {
		close(fd);
		assert_int_equal(open(DEVICE, O_RDWR), fd);
	}
	racing = false;
	pthread_join(user, NULL);
	assert_int_equal(count_open(), before);
	close(fd);
}

static void success_keeps_errno(void **state)
{
	const char *const paths[] = { DEVICE, "/sys/class/infiniband", "/sys/class",
				      "/sys/class/net/rtally0/mtu", "." };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct stat status;
		int failed;

		errno = EDOM;
		failed = stat(paths[i], &status) || access(paths[i], R_OK) ||
			 close(open(paths[i], O_RDONLY));
		assert_int_equal(errno, EDOM);
		assert_false(failed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(success_keeps_errno),
		cmocka_unit_test(every_duplicate_is_the_device),
		cmocka_unit_test(flags_are_honoured),
		cmocka_unit_test(a_reused_number_is_an_ordinary_file),
		cmocka_unit_test(marking_for_exec_closes_nothing),
		cmocka_unit_test(a_vfork_child_leaves_its_parent_alone),
		cmocka_unit_test(a_forked_child_opens_a_device_of_its_own),
		cmocka_unit_test(private_descriptors_are_out_of_the_way),
		cmocka_unit_test(closing_may_race_with_use),
	};

	closefrom(STDERR_FILENO + 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
