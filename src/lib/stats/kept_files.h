/*
 * Counter files that stay open from one snapshot to the next, because opening and closing one
 * costs more than reading it. sysfs makes a file's text anew for each read from its start.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct kept_files;

/* NULL without memory. */
struct kept_files *kept_files_create(size_t limit);
void kept_files_destroy(struct kept_files *files);

/* What tells a file from any other, and from one that has since taken its place. */
struct file_key {
	const char *device, *folder, *name;
	ino_t inode;
};

/* False if it has to be read in the ordinary way, which will also say what is wrong with it. */
bool kept_files_read(struct kept_files *files, int folder, const struct file_key *key, char *text,
		     size_t size);

/* Closes those that have not been read since the last call. */
void kept_files_sweep(struct kept_files *files);
