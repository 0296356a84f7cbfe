#include "nic/fabric/folder.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "nic/fabric/attach.h"
#include "nic/fabric/lineage.h"
#include "nic/util/clock.h"
#include "nic/util/log.h"
#include "nic/util/sys.h"

#define WAY_OUT "name another folder with --fabric or " FABRIC_VARIABLE

#define SHARED_MEMORY_FOLDER "/dev/shm"
#define LOCK_POLL_INTERVAL (2 * MILLISECOND)

static char last_error[PATH_MAX + 256];

const char *fabric_error(void)
{
	return last_error;
}

int fabric_fail(int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(last_error, sizeof(last_error), format, arguments);
	va_end(arguments);
	return nic_refuse(error, "%s", last_error);
}

const char *folder_default_parent(void)
{
	const char *temporary = secure_getenv("TMPDIR");

	if (access(SHARED_MEMORY_FOLDER, W_OK) == 0)
		return SHARED_MEMORY_FOLDER;
	return temporary && *temporary ? temporary : "/tmp";
}

void folder_default_path(char path[static PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/rtally-%u", folder_default_parent(), geteuid());
}

static int check_access(const char *path)
{
	struct stat status;

	if (mkdir(path, 0700) && errno != EEXIST)
		return fabric_fail(errno, "cannot make the fabric %s: %m; " WAY_OUT, path);
	if (lstat(path, &status))
		return fabric_fail(errno, "cannot reach the fabric %s: %m; " WAY_OUT, path);
	if (S_ISLNK(status.st_mode))
		return fabric_fail(
			ELOOP, "the fabric %s is a symbolic link; remove it, or " WAY_OUT, path);
	if (!S_ISDIR(status.st_mode))
		return fabric_fail(ENOTDIR, "the fabric %s is not a folder; " WAY_OUT, path);
	return 0;
}

/* Checks the open folder, not its path, which could have been swapped since. */
static int check_privacy(int fd, const char *path)
{
	struct stat status;

	if (fstat(fd, &status))
		return fabric_fail(errno, "cannot examine the fabric %s: %m", path);
	if (status.st_uid != geteuid())
		return fabric_fail(EACCES,
				   "the fabric %s belongs to another user (uid %u); " WAY_OUT, path,
				   status.st_uid);
	if (status.st_mode & (S_IWGRP | S_IWOTH))
		return fabric_fail(
			EACCES, "other users can write to the fabric %s; chmod 700 it, or " WAY_OUT,
			path);
	return 0;
}

/* With "/" or "/." at its end, a path is followed even if it names a symbolic link. */
static void trim_end(char *path)
{
	size_t length = strlen(path);

	while (length > 1 && (path[length - 1] == '/' || strcmp(path + length - 2, "/.") == 0))
		path[--length] = '\0';
}

int folder_open(const char *given, int *fd, char absolute[static PATH_MAX])
{
	char path[PATH_MAX];
	int error;

	if (snprintf(path, sizeof(path), "%s", given) >= PATH_MAX / 2)
		return fabric_fail(ENAMETOOLONG, "the fabric's path is too long; " WAY_OUT);
	trim_end(path);
	if (lineage_folder_is_hidden(path))
		return fabric_fail(
			ESTALE,
			"the fabric %s of this run is hidden by a mount, or has been removed; "
			"share that folder with the sandbox, or " WAY_OUT,
			path);
	error = check_access(path);
	if (error)
		return error;

	*fd = sys_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
	if (*fd < 0 && errno == EACCES)
		return fabric_fail(EACCES,
				   "the fabric %s is another user's, or closed to you; " WAY_OUT,
				   path);
	if (*fd < 0)
		return fabric_fail(errno, "cannot open the fabric %s: %m", path);

	error = check_privacy(*fd, path);
	if (!error && !realpath(path, absolute))
		error = fabric_fail(errno, "cannot resolve the fabric's path %s: %m", path);
	if (error)
		sys_close(*fd);
	return error;
}

/* flock() does not say who holds it, so the holder takes a second lock, which does. */
static void name_holder(int fd, const char *path, void (*on_stall)(const char *message))
{
	struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };
	char message[PATH_MAX + 128], name[32] = "another process";

	if (sys_fcntl(fd, F_GETLK, (long)&lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid > 0)
		snprintf(name, sizeof(name), "process %d", lock.l_pid);
	snprintf(message, sizeof(message),
		 "%s seems to be stopped while making the fabric %s; waiting until it continues or "
		 "ends",
		 name, path);
	nic_log("%s", message);
	if (on_stall)
		on_stall(message);
}

int folder_lock(int fd, const char *path, void (*on_stall)(const char *message))
{
	const struct timespec pause = ns_to_timespec(LOCK_POLL_INTERVAL);
	struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET };
	uint64_t next_notice = now_ns() + 2 * SECOND;

	while (flock(fd, LOCK_EX | LOCK_NB)) {
		if (errno != EWOULDBLOCK)
			return fabric_fail(errno, "cannot lock the fabric %s: %m; " WAY_OUT, path);
		if (now_ns() >= next_notice) {
			name_holder(fd, path, on_stall);
			next_notice = FOREVER;
		}
		/* A signal ends the wait only in the command: a program's may have any purpose. */
		if (syscall(SYS_nanosleep, &pause, NULL) && on_stall)
			return fabric_fail(EINTR, "interrupted while waiting for the fabric %s",
					   path);
	}
	sys_fcntl(fd, F_SETLK, (long)&lock);
	return 0;
}
