#include "nic/engine/memory/host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "nic/util/guard.h"
#include "nic/util/sys.h"

static int touch_each_page(struct range range, bool write)
{
	uint64_t word;

	for (uint64_t page = range.start; page < range.end; page += getpagesize()) {
		if (write ? !guard_fetch_add(u64_to_pointer(page), 0, &word)
			  : !guard_read(&word, u64_to_pointer(page), sizeof(word)))
			return EFAULT;
	}
	return 0;
}

int host_populate(struct range range, bool write)
{
	int advice = write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

	if (!sys_madvise(u64_to_pointer(range.start), range_size(range), advice))
		return 0;
	/* Before Linux 5.14 the advice is unknown, and fails even for no pages. */
	return sys_madvise(NULL, 0, advice) ? touch_each_page(range, write) : EFAULT;
}

struct maps_reader {
	int fd, error;
	size_t next, size;
	char text[2048];
	char line[192]; /* only paths are longer, and they are cut */
};

static bool read_line(struct maps_reader *reader)
{
	for (size_t length = 0;;) {
		if (reader->next == reader->size) {
			ssize_t size = sys_read(reader->fd, reader->text, sizeof(reader->text));

			if (size <= 0) {
				reader->error = size ? errno : 0;
				return false;
			}
			reader->next = 0;
			reader->size = size;
		}
		reader->line[length] = reader->text[reader->next++];
		if (reader->line[length] == '\n') {
			reader->line[length] = '\0';
			return true;
		}
		length += length < sizeof(reader->line) - 1;
	}
}

/* A mapping's line starts with "START-END rwxs". Those of its details start with a capital. */
static bool read_mapping(struct maps_reader *reader, struct mapping *mapping)
{
	char *rest;

	do {
		if (!read_line(reader))
			return false;
	} while (*reader->line >= 'A' && *reader->line <= 'Z');
	mapping->range.start = strtoull(reader->line, &rest, 16);
	mapping->range.end = strtoull(rest + 1, &rest, 16);
	mapping->writable = rest[2] == 'w';
	mapping->shared = rest[4] == 's';
	return true;
}

/* The value in the line that has just been read, if that gives this detail. */
static const char *detail(const struct maps_reader *reader, const char *name)
{
	return strncmp(reader->line, name, strlen(name)) ? NULL : reader->line + strlen(name);
}

/* A fork skips what it can fault in again, and what has MADV_DONTFORK or MADV_WIPEONFORK. */
static bool is_forked(struct maps_reader *reader, const struct mapping *mapping)
{
	bool has_own_pages = false;

	while (!mapping->shared && read_line(reader)) {
		const char *size = detail(reader, "Anonymous:"),
			   *flags = detail(reader, "VmFlags:");

		if (size)
			has_own_pages = strtoull(size, NULL, 10);
		if (flags)
			return (has_own_pages || strstr(flags, " ht")) && !strstr(flags, " dc") &&
			       !strstr(flags, " wf");
	}
	return false;
}

static int visit_mappings(struct range range, bool only_forked, mapping_visitor *visit,
			  void *argument)
{
	/* /proc/self shows nothing once the main thread has exited. */
	const char *path = only_forked ? "/proc/thread-self/smaps" : "/proc/thread-self/maps";
	struct maps_reader reader = { .fd = sys_open(path, O_RDONLY, 0) };
	struct mapping mapping;
	int result = 0;

	if (reader.fd < 0)
		return errno;
	while (!result && read_mapping(&reader, &mapping) && mapping.range.start < range.end) {
		if (mapping.range.end > range.start &&
		    (!only_forked || is_forked(&reader, &mapping)))
			result = visit(&mapping, argument);
	}
	sys_close(reader.fd);
	return result ? result : reader.error;
}

int host_visit_mappings(struct range range, mapping_visitor *visit, void *argument)
{
	return visit_mappings(range, false, visit, argument);
}

int host_visit_forked_mappings(struct range range, mapping_visitor *visit, void *argument)
{
	return visit_mappings(range, true, visit, argument);
}
