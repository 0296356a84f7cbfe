/* Gets the NIC's library into the command. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/message.h"
#include "cli/run/launch.h"

#define LIBRARY "librtally-nic.so"
#define LOG_VARIABLE "RTALLY_LOG"

/* AddressSanitizer otherwise refuses to start after a preloaded library. */
#define ASAN_OPTION "verify_asan_link_order=0"

/* rtally is linked with it, so the loader has found it already, beside rtally itself. */
static int find_library(struct dl_phdr_info *object, size_t size, void *path)
{
	(void)size;
	return strncmp(basename(object->dlpi_name), LIBRARY, strlen(LIBRARY)) == 0 &&
	       realpath(object->dlpi_name, path);
}

/* LD_PRELOAD has no way of quoting. */
static bool suits_loader(const char *path)
{
	return !strpbrk(path, " :$");
}

/* A link in the fabric serves even programs that outlive the run. Otherwise /proc must do. */
static int give_plain_name(char path[static PATH_MAX])
{
	const char *fabric = getenv("RTALLY_FABRIC");
	char link[PATH_MAX];
	uint32_t hash = 0;
	int fd;

	for (const char *byte = path; *byte; byte++)
		hash = hash * 31 + (unsigned char)*byte;
	snprintf(link, sizeof(link), "%s/" LIBRARY ".%08x", fabric, hash);
	if (suits_loader(link) && (symlink(path, link) == 0 || errno == EEXIST)) {
		memcpy(path, link, sizeof(link));
		return EXIT_SUCCESS;
	}
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return fail("cannot open %s: %s", path, strerror(errno));
	snprintf(path, PATH_MAX, "/proc/%d/fd/%d", getpid(), fd);
	return EXIT_SUCCESS;
}

static int extend_list(const char *variable, const char *item)
{
	const char *old = getenv(variable);
	char *list = NULL;
	bool failed;

	if (old && strstr(old, item))
		return EXIT_SUCCESS;
	if (old && *old && asprintf(&list, "%s:%s", old, item) < 0)
		return fail("out of memory");
	failed = setenv(variable, list ? list : item, 1);
	free(list);
	return failed ? fail("out of memory") : EXIT_SUCCESS;
}

/* Or each program would write a log below the folder that it happens to be in. */
static int anchor_log(void)
{
	const char *log = getenv(LOG_VARIABLE);
	char folder[PATH_MAX], path[2 * PATH_MAX];

	if (!log || log[0] == '/' || !strchr(log, '/') || !getcwd(folder, sizeof(folder)))
		return EXIT_SUCCESS;
	snprintf(path, sizeof(path), "%s/%s", folder, log);
	return setenv(LOG_VARIABLE, path, 1) ? fail("out of memory") : EXIT_SUCCESS;
}

/* The NIC comes last, as the kernel would: the user's own libraries see each call first. */
int preload_nic(void)
{
	char path[PATH_MAX];

	if (!dl_iterate_phdr(find_library, path))
		return fail("cannot find " LIBRARY "; install rtally again");
	if (!suits_loader(path) && give_plain_name(path))
		return EXIT_FAILURE;
#ifdef SANITIZER_RUNTIME
	/* An instrumented NIC cannot work in a stock program without it. */
	if (extend_list("LD_PRELOAD", SANITIZER_RUNTIME))
		return EXIT_FAILURE;
#endif
	return extend_list("LD_PRELOAD", path) || extend_list("ASAN_OPTIONS", ASAN_OPTION) ||
	       anchor_log();
}
