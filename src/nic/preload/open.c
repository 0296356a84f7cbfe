/* Wrappers that open a path. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "nic/abi/sysfs/sysfs.h"
#include "nic/preload/next.h"
#include "nic/preload/result.h"

/*
 * open() and openat() are variadic, which rules out a tail call. Linux passes their last argument
 * in a register either way, and it is only handed on.
 */
int open_path(const char *path, int flags, mode_t mode) __asm__("open");
int open_at(int folder, const char *path, int flags, mode_t mode) __asm__("openat");

/* What open() and openat() become in a fortified program when their flags are not constant. */
int __open_2(const char *path, int flags);
int __openat_2(int folder, const char *path, int flags);

static int open_emulated(const struct sysfs_target *target, int flags)
{
	int saved_errno = errno;
	int fd = -1;
	int error = sysfs_open(target, flags, &fd);

	return (int)result_of(error, fd, saved_errno);
}

static NOINLINE int find_and_open(int folder, const char *path, int flags, mode_t mode)
{
	struct sysfs_target target;
	int fd;

	if (unlikely(sysfs_find(folder, &path, !(flags & O_NOFOLLOW), &target)))
		return open_emulated(&target, flags);
	fd = NEXT(openat)(folder, path, flags, mode);
	sysfs_opened_on_host(&target, fd);
	return fd;
}

WRAPPER int open_at(int folder, const char *path, int flags, mode_t mode)
{
	if (likely(descriptor_table_is_unused() && !sysfs_may_hold(folder, path)))
		return NEXT(openat)(folder, path, flags, mode);
	return find_and_open(folder, path, flags, mode);
}

WRAPPER int open_path(const char *path, int flags, mode_t mode)
{
	return open_at(AT_FDCWD, path, flags, mode);
}

static bool takes_mode(int flags)
{
	return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
}

/* A missing mode is the mistake that libc's version is there to catch. */
WRAPPER int __openat_2(int folder, const char *path, int flags)
{
	return takes_mode(flags) ? NEXT(__openat_2)(folder, path, flags)
				 : open_at(folder, path, flags, 0);
}

WRAPPER int __open_2(const char *path, int flags)
{
	return __openat_2(AT_FDCWD, path, flags);
}

static int open_for_stream(const struct sysfs_target *target, const char *mode)
{
	int flags = strchr(mode, '+') ? O_RDWR : mode[0] == 'r' ? O_RDONLY : O_WRONLY;

	return open_emulated(target, flags | (strchr(mode, 'e') ? O_CLOEXEC : 0));
}

static void close_keeping_errno(int fd)
{
	int saved_errno = errno;

	descriptor_close(fd);
	errno = saved_errno;
}

WRAPPER FILE *fopen(const char *path, const char *mode)
{
	struct sysfs_target target;
	FILE *stream;
	int fd;

	if (likely(!sysfs_find(AT_FDCWD, &path, true, &target)))
		return NEXT(fopen)(path, mode);
	fd = open_for_stream(&target, mode);
	if (fd < 0)
		return NULL;
	stream = fdopen(fd, mode);
	if (!stream)
		close_keeping_errno(fd);
	return stream;
}

/* uniq and od open their input this way. */
WRAPPER FILE *freopen(const char *path, const char *mode, FILE *stream)
{
	struct sysfs_target target;
	char real_path[32];
	int fd;

	if (!sysfs_find(AT_FDCWD, &path, true, &target)) {
		descriptor_forget(fileno(stream));
		return NEXT(freopen)(path, mode, stream);
	}
	fd = open_for_stream(&target, mode);
	if (fd < 0)
		return NULL;
	snprintf(real_path, sizeof(real_path), "/proc/thread-self/fd/%d", fd);
	stream = NEXT(freopen)(real_path, mode, stream);
	if (stream)
		descriptor_duplicated(fd, fileno(stream));
	close_keeping_errno(fd);
	return stream;
}

WRAPPER DIR *opendir(const char *path)
{
	struct sysfs_target target;
	DIR *stream;
	int fd;

	if (likely(!sysfs_find(AT_FDCWD, &path, true, &target))) {
		stream = NEXT(opendir)(path);
		if (stream)
			sysfs_opened_on_host(&target, dirfd(stream));
		return stream;
	}
	fd = open_emulated(&target, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	stream = fdopendir(fd);
	if (!stream)
		close_keeping_errno(fd);
	return stream;
}
