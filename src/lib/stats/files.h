/* Small files and folders of sysfs and procfs, below an open folder. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct names {
	char **items;
	size_t count;
};

/* Whether the error is a want of our own, and says nothing about the file. */
bool is_shortage(int err);

/* Gives a descriptor, or -1 and errno. */
int folder_open(int parent, const char *path);

/* The entries in the order of strverscmp, without hidden ones. Empty on failure. */
int folder_list(int parent, const char *path, struct names *names);

/* For an item of folder_list(): its inode if it is a plain file, or else 0. */
ino_t name_inode(const char *item);

int names_add(struct names *names, const char *name);
void names_free(struct names *names);

/* As much of the file as fits, without its last newline. */
int file_read(int folder, const char *path, char *text, size_t size);

/* The steps of that: a descriptor or -1, and what becomes of the bytes that were read. */
int file_open(int folder, const char *path);
void file_end_text(char *text, size_t length);

/* Accepts decimal digits, or hexadecimal ones after 0x, and blanks around them. */
int parse_counter(const char *text, uint64_t *value);
