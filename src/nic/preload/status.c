/* Wrappers that ask about a path or a descriptor without opening anything. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "nic/abi/sysfs/sysfs.h"
#include "nic/preload/next.h"
#include "nic/preload/result.h"

/* What programs built against glibc before 2.33 call. 64-bit machines have one `version`. */
int __xstat(int version, const char *path, struct stat *status);
int __lxstat(int version, const char *path, struct stat *status);
int __fxstat(int version, int fd, struct stat *status);
int __fxstatat(int version, int folder, const char *path, struct stat *status, int flags);

/* What fortified programs call. */
char *__realpath_chk(const char *path, char *resolved, size_t room);
ssize_t __readlink_chk(const char *path, char *buffer, size_t size, size_t room);
ssize_t __readlinkat_chk(int folder, const char *path, char *buffer, size_t size, size_t room);

static int describe_descriptor(int fd, struct stat *status)
{
	struct file *file = descriptor_get(fd);
	int error = FILE_PASS;

	if (likely(!file))
		return FILE_PASS;
	if (file->identity.mode) {
		sysfs_describe(&file->identity, status);
		error = 0;
	}
	file_put(file);
	return error;
}

static int describe(int folder, const char **path, int flags, struct stat *status,
		    struct sysfs_target *target)
{
	if ((flags & AT_EMPTY_PATH) && (!*path || !**path))
		return describe_descriptor(folder, status);
	if (likely(!sysfs_find(folder, path, !(flags & AT_SYMLINK_NOFOLLOW), target)))
		return FILE_PASS;
	return sysfs_stat(target, status);
}

static NOINLINE int find_and_stat(int folder, const char *path, struct stat *status, int flags)
{
	struct sysfs_target target;
	int error = describe(folder, &path, flags, status, &target);

	return error == FILE_PASS ? NEXT(fstatat)(folder, path, status, flags) : status_of(error);
}

WRAPPER int fstatat(int folder, const char *path, struct stat *status, int flags)
{
	if (likely(descriptor_table_is_unused() && !sysfs_may_hold(folder, path)))
		return NEXT(fstatat)(folder, path, status, flags);
	return find_and_stat(folder, path, status, flags);
}

WRAPPER int stat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, path, status, 0);
}

WRAPPER int lstat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

WRAPPER int fstat(int fd, struct stat *status)
{
	return describe_descriptor(fd, status) == FILE_PASS ? NEXT(fstat)(fd, status) : 0;
}

WRAPPER int __xstat(int version, const char *path, struct stat *status)
{
	return __fxstatat(version, AT_FDCWD, path, status, 0);
}

WRAPPER int __lxstat(int version, const char *path, struct stat *status)
{
	return __fxstatat(version, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

WRAPPER int __fxstat(int version, int fd, struct stat *status)
{
	(void)version;
	return fstat(fd, status);
}

WRAPPER int __fxstatat(int version, int folder, const char *path, struct stat *status, int flags)
{
	(void)version;
	return fstatat(folder, path, status, flags);
}

/* For ls and stat. */
WRAPPER int statx(int folder, const char *path, int flags, unsigned int mask,
		  struct statx *extended)
{
	struct sysfs_target target;
	struct stat status;
	int error = describe(folder, &path, flags, &status, &target);

	if (error == FILE_PASS)
		return NEXT(statx)(folder, path, flags, mask, extended);
	if (error)
		return status_of(error);
	*extended = (struct statx){
		.stx_mask = STATX_BASIC_STATS,
		.stx_blksize = status.st_blksize,
		.stx_nlink = status.st_nlink,
		.stx_mode = status.st_mode,
		.stx_ino = status.st_ino,
		.stx_size = status.st_size,
		.stx_blocks = status.st_blocks,
		.stx_rdev_major = major(status.st_rdev),
		.stx_rdev_minor = minor(status.st_rdev),
		.stx_dev_major = major(status.st_dev),
		.stx_dev_minor = minor(status.st_dev),
	};
	return 0;
}

WRAPPER int faccessat(int folder, const char *path, int mode, int flags)
{
	struct sysfs_target target;

	if (sysfs_find(folder, &path, !(flags & AT_SYMLINK_NOFOLLOW), &target))
		return status_of(sysfs_access(&target, mode));
	return NEXT(faccessat)(folder, path, mode, flags);
}

/* Not by way of faccessat(), whose newer system call some container runtimes refuse. */
WRAPPER int access(const char *path, int mode)
{
	struct sysfs_target target;

	if (sysfs_find(AT_FDCWD, &path, true, &target))
		return status_of(sysfs_access(&target, mode));
	return NEXT(access)(path, mode);
}

WRAPPER int euidaccess(const char *path, int mode)
{
	struct sysfs_target target;

	if (sysfs_find(AT_FDCWD, &path, true, &target))
		return status_of(sysfs_access(&target, mode));
	return NEXT(euidaccess)(path, mode);
}

WRAPPER ssize_t readlinkat(int folder, const char *path, char *buffer, size_t size)
{
	struct sysfs_target target;
	size_t length = 0;
	int error;

	if (!sysfs_find(folder, &path, false, &target))
		return NEXT(readlinkat)(folder, path, buffer, size);
	error = sysfs_read_link(&target, buffer, size, &length);
	return result_of(error, length, errno);
}

WRAPPER ssize_t readlink(const char *path, char *buffer, size_t size)
{
	return readlinkat(AT_FDCWD, path, buffer, size);
}

WRAPPER ssize_t __readlinkat_chk(int folder, const char *path, char *buffer, size_t size,
				 size_t room)
{
	return size > room ? NEXT(__readlinkat_chk)(folder, path, buffer, size, room)
			   : readlinkat(folder, path, buffer, size);
}

WRAPPER ssize_t __readlink_chk(const char *path, char *buffer, size_t size, size_t room)
{
	return __readlinkat_chk(AT_FDCWD, path, buffer, size, room);
}

/* Before glibc 2.36, dlsym() finds an old realpath() that refuses NULL. */
WRAPPER char *realpath(const char *path, char *resolved)
{
	struct sysfs_target target;

	if (!sysfs_find(AT_FDCWD, &path, true, &target))
		return resolved ? NEXT(realpath)(path, resolved)
				: NEXT(canonicalize_file_name)(path);
	if (status_of(target.error))
		return NULL;
	return resolved ? memcpy(resolved, target.path, strlen(target.path) + 1)
			: strdup(target.path);
}

WRAPPER char *canonicalize_file_name(const char *path)
{
	return realpath(path, NULL);
}

WRAPPER char *__realpath_chk(const char *path, char *resolved, size_t room)
{
	return room < PATH_MAX ? NEXT(__realpath_chk)(path, resolved, room)
			       : realpath(path, resolved);
}

/* ls -l asks for access lists and security labels. Emulated files have none. */
static ssize_t get_attribute(__typeof__(&getxattr) real, bool follow_link, const char *path,
			     const char *name, void *value, size_t size)
{
	struct sysfs_target target;

	if (sysfs_find(AT_FDCWD, &path, follow_link, &target))
		return status_of(target.error ? target.error : ENODATA);
	return real(path, name, value, size);
}

WRAPPER ssize_t getxattr(const char *path, const char *name, void *value, size_t size)
{
	return get_attribute(NEXT(getxattr), true, path, name, value, size);
}

WRAPPER ssize_t lgetxattr(const char *path, const char *name, void *value, size_t size)
{
	return get_attribute(NEXT(lgetxattr), false, path, name, value, size);
}

static ssize_t list_attributes(__typeof__(&listxattr) real, bool follow_link, const char *path,
			       char *list, size_t size)
{
	struct sysfs_target target;

	if (sysfs_find(AT_FDCWD, &path, follow_link, &target))
		return status_of(target.error);
	return real(path, list, size);
}

WRAPPER ssize_t listxattr(const char *path, char *list, size_t size)
{
	return list_attributes(NEXT(listxattr), true, path, list, size);
}

WRAPPER ssize_t llistxattr(const char *path, char *list, size_t size)
{
	return list_attributes(NEXT(llistxattr), false, path, list, size);
}
