/* Recognises programs that the dynamic loader preloads nothing into. */
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/message.h"
#include "cli/run/launch.h"

#define DEFAULT_PATH "/bin:/usr/bin"

static bool find_program(const char *command, char path[static PATH_MAX])
{
	const char *folders = getenv("PATH");

	if (strchr(command, '/'))
		return snprintf(path, PATH_MAX, "%s", command) < PATH_MAX;
	for (folders = folders ? folders : DEFAULT_PATH;; folders++) {
		int length = (int)strcspn(folders, ":");

		snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", command);
		if (access(path, X_OK) == 0)
			return true;
		folders += length;
		if (!*folders)
			return false;
	}
}

static const char *privilege_of(const char *path)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;
	if ((status.st_mode & S_ISUID) && status.st_uid != getuid())
		return "is setuid";
	if ((status.st_mode & S_ISGID) && status.st_gid != getgid())
		return "is setgid";
	if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities";
	return NULL;
}

static const char *linkage_of(int fd)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return "is a 32-bit program";
	for (unsigned int i = 0; i < header.e_phnum; i++) {
		off_t offset = header.e_phoff + i * sizeof(segment);

		if (pread(fd, &segment, sizeof(segment), offset) != sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return NULL;
	}
	return "is statically linked";
}

void warn_if_unreachable(const char *command)
{
	const char *obstacle;
	char path[PATH_MAX];
	int fd;

	if (!find_program(command, path))
		return;
	obstacle = privilege_of(path);
	if (obstacle) {
		warning("%s %s, so the loader ignores LD_PRELOAD and it will see no software "
			"device\n"
			"Run a plain copy of it: the device needs no privilege.",
			path, obstacle);
		return;
	}
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return;
	obstacle = linkage_of(fd);
	close(fd);
	if (obstacle)
		warning("%s %s, so the NIC cannot be preloaded and it will see no software device\n"
			"Build it for 64 bits, with shared libraries.",
			path, obstacle);
}
