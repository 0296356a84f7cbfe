/* The emulated parts of /sys, through each of libc's ways to a file. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "nic/fabric/attach.h"
#include "nic/fabric/device.h"
#include "preload/interface.h"
#include "support/unit.h"

#define DEVICE "/sys/class/infiniband/mlx5_1"
#define FUNCTION "/sys/devices/pci0000:80/0000:80:00.0"
#define MTU "/sys/class/net/rtally1/mtu"

static const char *read_text(int fd)
{
	static char text[128];
	ssize_t length = read(fd, text, sizeof(text) - 1);

	assert_true(length >= 0);
	text[length] = '\0';
	return text;
}

static const char *text_at(int folder, const char *path)
{
	int fd = openat(folder, path, O_RDONLY);
	const char *text = read_text(fd);

	close(fd);
	return text;
}

static void paths_resolve_as_in_the_kernel(void **state)
{
	static const struct {
		const char *given, *resolved;
	} paths[] = {
		{ DEVICE "/device", FUNCTION },
		{ "//sys/./class//infiniband/mlx5_1/", FUNCTION "/infiniband/mlx5_1" },
		{ DEVICE "/../../net/rtally1", FUNCTION "/net/rtally1" },
		{ "/sys/bus/pci/devices/0000:80:00.0/driver", "/sys/bus/pci/drivers/mlx5_core" },
		{ DEVICE "/subsystem/..", "/sys/class" },
		{ "/dev/infiniband/../null", "/dev/null" },
		{ "/dev/infiniband/../../../..", "/" },
	};
	char resolved[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		assert_non_null(realpath(paths[i].given, resolved));
		assert_string_equal(resolved, paths[i].resolved);
	}
}

static void mistakes_get_the_kernels_errors(void **state)
{
	static const struct {
		const char *path;
		int flags, error;
	} cases[] = {
		{ "/sys/class/infiniband/mlx5_2", O_RDONLY, ENOENT },
		{ "/sys/class/infiniband/mlx5_", O_RDONLY, ENOENT },
		{ "/dev/infiniband/uverbs2", O_RDWR, ENOENT },
		{ DEVICE "/ports/2/state", O_RDONLY, ENOENT },
		{ DEVICE "/board_id/", O_RDONLY, ENOTDIR },
		{ DEVICE "/board_id/..", O_RDONLY, ENOTDIR },
		{ DEVICE "/board_id", O_RDONLY | O_DIRECTORY, ENOTDIR },
		{ DEVICE "/board_id", O_WRONLY, EACCES },
		{ DEVICE "/new", O_WRONLY | O_CREAT, EACCES },
		{ DEVICE, O_RDONLY | O_NOFOLLOW, ELOOP },
		{ DEVICE, O_RDWR, EISDIR },
	};
	char long_path[2 * PATH_MAX] = DEVICE "/";

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(open(cases[i].path, cases[i].flags, 0600), -1);
		assert_int_equal(errno, cases[i].error);
	}
	memset(long_path + strlen(long_path), 'x', PATH_MAX);
	assert_int_equal(open(long_path, O_RDONLY), -1);
	assert_int_equal(access(MTU, W_OK), -1);
}

static void a_file_is_fresh_whenever_it_is_read_from_the_start(void **state)
{
	int fd = open(MTU, O_RDONLY);
	FILE *stream = fopen(MTU, "r");
	char text[16] = "";

	set_mtu("rtally1", 1500);
	assert_string_equal(read_text(fd), "1500\n");
	assert_string_equal(read_text(fd), "");
	set_mtu("rtally1", 576);
	lseek(fd, 0, SEEK_SET);
	assert_string_equal(read_text(fd), "576\n");
	set_mtu("rtally1", 9000);
	assert_int_equal(pread(fd, text, sizeof(text), 0), 5);
	assert_string_equal(text, "9000\n");
	assert_int_equal(write(fd, "1\n", 2), -1);

	assert_string_equal(fgets(text, sizeof(text), stream), "4200\n");
	assert_null(fgets(text, sizeof(text), stream));
	rewind(stream);
	assert_string_equal(fgets(text, sizeof(text), stream), "9000\n");
	fclose(stream);
	close(fd);
}

static void a_file_closed_unseen_does_not_harm_its_successor(void **state)
{
	int fd = open(MTU, O_RDONLY);

	syscall(SYS_close, fd);
	assert_int_equal(syscall(SYS_memfd_create, "own", 0), fd);
	assert_int_equal(pwrite(fd, "precious", 8, 0), 8);
	assert_string_equal(read_text(fd), "precious");
	close(fd);
}

static void relative_paths_start_from_any_folder(void **state)
{
	int home = open(".", O_PATH), class = open("/sys/class", O_RDONLY);
	int device = openat(class, "infiniband/mlx5_1", O_RDONLY);
	struct stat by_path, by_descriptor;
	char cwd[PATH_MAX];

	assert_string_equal(text_at(device, "device/vendor"), "0x15b3\n");
	assert_int_equal(stat(DEVICE, &by_path) | fstat(device, &by_descriptor), 0);
	assert_memory_equal(&by_path, &by_descriptor, sizeof(by_path));

	assert_int_equal(fchdir(device), 0);
	assert_string_equal(text_at(AT_FDCWD, "ports/1/state"), "4: ACTIVE\n");
	assert_int_equal(chdir("../.."), 0);
	assert_string_equal(getcwd(cwd, sizeof(cwd)), FUNCTION);
	assert_int_equal(chdir("../../../.."), 0);
	assert_string_equal(text_at(AT_FDCWD, "sys/class/infiniband_verbs/abi_version"), "6\n");
	assert_int_equal(fchdir(home), 0);
	assert_int_equal(access("sys/class/infiniband", F_OK), -1);
	close(device);
	close(class);
	close(home);
}

static int count_named(DIR *folder, const char *name)
{
	int count = 0;

	rewinddir(folder);
	for (struct dirent *entry; (entry = readdir(folder));)
		count += strcmp(entry->d_name, name) == 0;
	return count;
}

static void listings_have_each_entry_once(void **state)
{
	DIR *class = opendir("/sys/class"), *ports = opendir(DEVICE "/ports");

	closedir(opendir(DEVICE "/ports/1"));
	assert_int_equal(count_named(class, "infiniband"), 1);
	assert_int_equal(count_named(class, "infiniband_verbs"), 1);
	assert_int_equal(count_named(class, "net"), 1);
	assert_int_equal(count_named(class, "mem"), 1);
	assert_int_equal(count_named(ports, "1"), 1);
	assert_int_equal(count_named(ports, ".."), 1);
	closedir(class);
	closedir(ports);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static void scandir_and_glob_see_the_devices(void **state)
{
	struct dirent **entries;
	glob_t found;

	assert_int_equal(scandir("/sys/class/infiniband", &entries, is_visible, alphasort), 2);
	assert_string_equal(entries[1]->d_name, "mlx5_1");
	assert_int_equal(entries[1]->d_type, DT_LNK);
	free(entries[0]);
	free(entries[1]);
	free(entries);

	assert_int_equal(glob("/sys/cl*/infiniband/*/ports/*/state", 0, NULL, &found), 0);
	assert_int_equal(found.gl_pathc, 2);
	assert_string_equal(found.gl_pathv[1], DEVICE "/ports/1/state");
	globfree(&found);
}

/* nftw() and fts_read() change folder inside libc. */
static void an_unseen_change_of_folder_adds_nothing(void **state)
{
	int home = open(".", O_PATH);
	DIR *folder;

	assert_int_equal(chdir("/"), 0);
	assert_int_equal(access("sys/class/infiniband", F_OK), 0);
	assert_int_equal(syscall(SYS_fchdir, home), 0);
	folder = opendir(".");
	assert_int_equal(count_named(folder, "sys"), 0);
	closedir(folder);
	close(home);
}

static void a_removed_device_vanishes(void **state)
{
	DIR *class = opendir("/sys/class/infiniband"), *ports = opendir(DEVICE "/ports");
	int fd = open(MTU, O_RDONLY);
	char text[16];

	assert_int_equal(fabric_attach_named(), 0);
	device_by_name("mlx5_1")->removed = true;
	assert_int_equal(count_named(class, "mlx5_0"), 1);
	assert_int_equal(count_named(class, "mlx5_1"), 0);
	assert_int_equal(count_named(ports, "1"), 0);
	assert_int_equal(access(FUNCTION "/infiniband/mlx5_1", F_OK), -1);
	assert_int_equal(access("/dev/infiniband/uverbs1", F_OK), -1);
	assert_int_equal(if_nametoindex("rtally1"), 0);
	assert_int_equal(read(fd, text, sizeof(text)), -1);
	assert_int_equal(errno, ENODEV);
	close(fd);
	closedir(ports);
	closedir(class);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_resolve_as_in_the_kernel),
		cmocka_unit_test(mistakes_get_the_kernels_errors),
		cmocka_unit_test(a_file_is_fresh_whenever_it_is_read_from_the_start),
		cmocka_unit_test(a_file_closed_unseen_does_not_harm_its_successor),
		cmocka_unit_test(relative_paths_start_from_any_folder),
		cmocka_unit_test(listings_have_each_entry_once),
		cmocka_unit_test(scandir_and_glob_see_the_devices),
		cmocka_unit_test(an_unseen_change_of_folder_adds_nothing),
		cmocka_unit_test(a_removed_device_vanishes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
