#include "soak/usage.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nic/fabric/layout.h"
#include "support/unit.h"

/* A free block starts with the next one's reference and its own size. */
static uint64_t free_bytes(void)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < FABRIC_SIZE_CLASSES; i++) {
		for (const uint32_t *block = fabric_at(fabric->heap.free[i]); block;
		     block = fabric_at(block[0]))
			bytes += block[1];
	}
	return bytes;
}

static void add_process(struct usage *usage, pid_t pid)
{
	static const char label[] = "RssAnon:";
	char text[256];
	FILE *status;
	DIR *folder;

	snprintf(text, sizeof(text), "/proc/%d/fd", pid);
	folder = opendir(text);
	assert_non_null(folder);
	for (const struct dirent *entry; (entry = readdir(folder));)
		usage->descriptors += entry->d_name[0] != '.';
	closedir(folder);

	snprintf(text, sizeof(text), "/proc/%d/status", pid);
	status = fopen(text, "r");
	assert_non_null(status);
	while (fgets(text, sizeof(text), status)) {
		if (strncmp(text, label, strlen(label)) == 0)
			usage->private_kib += strtoull(text + strlen(label), NULL, 10);
	}
	fclose(status);
}

struct usage usage_measure(pid_t peer)
{
	struct usage usage = { 0 };

	fabric_lock();
	for (unsigned int device = 0; device < fabric->device_count; device++) {
		for (unsigned int type = 0; type < RESOURCE_TYPE_COUNT; type++)
			usage.fabric_records += resource_count(type, device);
	}
	usage.fabric_used_kib = (fabric->heap.top - free_bytes()) / 1024;
	usage.fabric_file_kib = fabric->heap.backed / 1024;
	fabric_unlock();
	add_process(&usage, getpid());
	add_process(&usage, peer);
	return usage;
}
