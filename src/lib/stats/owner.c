/* Finds the process behind a thread id. */
#include "lib/stats/files.h"
#include "lib/stats/scan.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int read_proc(struct rtally_snapshot *snapshot, uint32_t id, const char *file, char *text,
		     size_t size)
{
	char path[64];
	int err;

	snprintf(path, sizeof(path), "/proc/%u/%s", id, file);
	err = file_read(AT_FDCWD, path, text, size);
	if (is_shortage(err))
		snapshot_add_problem(snapshot, NETLINK_KINDS,
				     snapshot_string(snapshot, "%s: %s", path, strerror(err)));
	return err;
}

/* The thread may be gone or hidden from us. Its id then stands for the process. */
static struct owner look_up(struct rtally_snapshot *snapshot, uint32_t tid)
{
	static const char label[] = "\nTgid:";
	struct owner owner = { .tid = tid, .pid = tid };
	const char *line;
	char text[512];

	read_proc(snapshot, tid, "status", text, sizeof(text));
	line = strstr(text, label);
	if (line)
		owner.pid = strtoul(line + strlen(label), NULL, 10);
	if (!read_proc(snapshot, owner.pid, "comm", text, sizeof(text)))
		owner.name = snapshot_copy(snapshot, text);
	return owner;
}

void scan_owner(struct scan *scan, struct rtally_record *record, struct attributes entry)
{
	struct owner *owner;
	const char *module;
	uint64_t tid;

	if (!attribute_number(entry, RDMA_NLDEV_ATTR_RES_PID, &tid) || !tid) {
		module = attribute_string(entry, RDMA_NLDEV_ATTR_RES_KERN_NAME);
		if (module)
			record->texts[RTALLY_TEXT_OWNER] =
				snapshot_string(scan->snapshot, "[%s]", module);
		return;
	}
	owner = &scan->owners[tid % (sizeof(scan->owners) / sizeof(*scan->owners))];
	if (owner->tid != tid)
		*owner = look_up(scan->snapshot, tid);
	record_set(record, RTALLY_NUMBER_TID, tid);
	record_set(record, RTALLY_NUMBER_PID, owner->pid);
	record->texts[RTALLY_TEXT_OWNER] = owner->name;
}
