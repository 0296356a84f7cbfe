/*
 * Open folders, and the current one. Behind an emulated folder stands an empty one in the fabric,
 * made on demand: it gives fchdir() somewhere to go, and its name tells a new program where it is.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nic/abi/sysfs/files.h"
#include "nic/fabric/attach.h"
#include "nic/util/macros.h"
#include "nic/util/sys.h"

#define STAND_INS "/rtally.folders"

struct folder {
	char path[SYSFS_PATH_SIZE];
	enum sysfs_base kind;
	struct sysfs_cursor cursor;
	struct dirent entry;
};

static _Atomic enum {
	CWD_UNKNOWN,
	CWD_ELSEWHERE,
	CWD_ROOT,
	CWD_INSIDE
} cwd;

static int rewind_folder(struct file *file, int fd)
{
	struct folder *folder = file->data;

	(void)fd;
	folder->cursor = (struct sysfs_cursor){ 0 };
	return 0;
}

static void release_folder(struct file *file)
{
	free(file->data);
}

static const struct file_ops folder_ops = {
	.rewind = rewind_folder,
	.release = release_folder,
	.in_child = &folder_ops,
};

static int install(int fd, const char *path, enum sysfs_base kind)
{
	struct folder *folder;
	int error;

	/* Python's subprocess changes folder between vfork() and exec. */
	if (descriptor_table_is_borrowed())
		return 0;
	folder = calloc(1, sizeof(*folder));
	if (!folder)
		return ENOMEM;
	memccpy(folder->path, path, '\0', sizeof(folder->path) - 1);
	folder->kind = kind;
	error = descriptor_install(fd, &folder_ops, folder);
	if (error)
		free(folder);
	return error;
}

void sysfs_opened_on_host(const struct sysfs_target *target, int fd)
{
	int saved_errno;

	/* Whatever had this number was closed behind the wrappers' back. */
	descriptor_forget(fd);
	if (likely(!target->place.node) || fd < 0)
		return;
	saved_errno = errno;
	install(fd, target->path, BASE_SHARED);
	errno = saved_errno;
}

static int make_stand_in(char *path)
{
	for (char *slash = path + strlen(fabric_folder()); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(path, 0700) && errno != EEXIST)
			return errno;
		*slash = '/';
	}
	return 0;
}

int sysfs_open_folder(const struct sysfs_target *target, int flags, int *fd)
{
	char path[PATH_MAX];
	int error;

	if (snprintf(path, sizeof(path), "%s" STAND_INS "%s/", fabric_folder(), target->path) >=
	    PATH_MAX)
		return ENAMETOOLONG;
	error = sysfs_host_has(AT_FDCWD, path) ? 0 : make_stand_in(path);
	if (error)
		return error;
	*fd = (int)syscall(SYS_openat, AT_FDCWD, path, flags, 0);
	if (*fd < 0)
		return errno;
	error = install(*fd, target->path, BASE_STAND_IN);
	if (error)
		sys_close(*fd);
	return error;
}

static struct file *get_folder(int fd)
{
	struct file *file = descriptor_get(fd);

	if (likely(!file) || file->ops == &folder_ops)
		return file;
	file_put(file);
	return NULL;
}

static struct dirent *next_emulated_entry(struct folder *folder, int fd)
{
	struct dirent *entry = &folder->entry;
	const char *path = folder->path;
	struct sysfs_target target;
	struct sysfs_place place;

	/* Found anew each time, because its device may have been removed. */
	if (sysfs_find(AT_FDCWD, &path, true, &target) ? target.error : !target.place.node)
		return NULL;
	while (sysfs_next_entry(&target.place, &folder->cursor, NULL, &place, entry->d_name)) {
		if (folder->kind == BASE_SHARED && sysfs_host_has(fd, entry->d_name))
			continue;
		entry->d_ino = sysfs_inode(folder->path, entry->d_name);
		entry->d_reclen = sizeof(*entry);
		entry->d_type = IFTODT(sysfs_mode(place.node));
		return entry;
	}
	return NULL;
}

static struct dirent *next_entry(struct folder *folder, DIR *stream,
				 struct dirent *(*read_real)(DIR *stream))
{
	int saved_errno = errno;
	struct dirent *entry;

	/* Of a stand-in, only "." and ".." are wanted. */
	errno = 0;
	do
		entry = read_real(stream);
	while (entry && folder->kind == BASE_STAND_IN && entry->d_name[0] != '.');
	if (!entry && errno)
		return NULL;
	if (!entry)
		entry = next_emulated_entry(folder, dirfd(stream));
	errno = saved_errno;
	return entry;
}

struct dirent *sysfs_read_folder(DIR *stream, struct dirent *(*read_real)(DIR *stream))
{
	struct file *file = get_folder(dirfd(stream));
	struct dirent *entry;

	if (likely(!file))
		return read_real(stream);
	entry = next_entry(file->data, stream, read_real);
	file_put(file);
	return entry;
}

static char *emulated_part(char *real_path)
{
	char *marker = strstr(real_path, STAND_INS "/");

	return marker ? marker + strlen(STAND_INS) : NULL;
}

void sysfs_translate_cwd(char *path)
{
	const char *emulated = emulated_part(path);

	if (emulated && fabric_named())
		memmove(path, emulated, strlen(emulated) + 1);
}

void sysfs_cwd_changed(void)
{
	cwd = CWD_UNKNOWN;
}

static enum sysfs_base examine_cwd(char path[static SYSFS_PATH_SIZE])
{
	char real[PATH_MAX];
	const char *emulated;

	if (syscall(SYS_getcwd, real, sizeof(real)) < 0)
		return BASE_ELSEWHERE;
	emulated = emulated_part(real);
	if (!memccpy(path, emulated ? emulated : real, '\0', SYSFS_PATH_SIZE))
		return BASE_ELSEWHERE;
	if (emulated)
		return BASE_STAND_IN;
	return sysfs_is_shared(path) ? BASE_SHARED : BASE_ELSEWHERE;
}

static enum sysfs_base locate_cwd(char path[static SYSFS_PATH_SIZE])
{
	int saved_errno = errno;
	enum sysfs_base kind;

	if (!fabric_named())
		return BASE_ELSEWHERE;
	kind = examine_cwd(path);
	if (cwd == CWD_UNKNOWN && !descriptor_table_is_borrowed()) {
		if (kind == BASE_ELSEWHERE)
			cwd = CWD_ELSEWHERE;
		else
			cwd = path[1] ? CWD_INSIDE : CWD_ROOT;
	}
	errno = saved_errno;
	return kind;
}

enum sysfs_base sysfs_locate(int fd, char path[static SYSFS_PATH_SIZE])
{
	const struct folder *folder;
	enum sysfs_base kind;
	struct file *file;

	if (fd == AT_FDCWD)
		return locate_cwd(path);
	file = get_folder(fd);
	if (likely(!file))
		return BASE_ELSEWHERE;
	folder = file->data;
	memcpy(path, folder->path, SYSFS_PATH_SIZE);
	kind = folder->kind;
	file_put(file);
	return kind;
}

static bool may_lead_in_from_root(const char *path)
{
	while (*path == '/')
		path++;
	if (path[0] == 'd' && strncmp(path, "dev", 3) == 0)
		return !path[3] || (path[3] == '/' && strchr("i./", path[4]));
	return !path[0] || path[0] == '.' || (path[0] == 's' && strncmp(path, "sys", 3) == 0);
}

/* What is remembered of the current folder only rules paths out: libc also changes it unseen. */
bool sysfs_may_hold(int folder, const char *path)
{
	if (!path)
		return false;
	if (path[0] == '/' || (folder == AT_FDCWD && cwd == CWD_ROOT))
		return may_lead_in_from_root(path);
	return folder == AT_FDCWD ? cwd != CWD_ELSEWHERE : !descriptor_table_is_unused();
}
