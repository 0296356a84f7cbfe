/* Reads small files and folders of sysfs and procfs. */
#include "lib/stats/files.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool is_shortage(int err)
{
	return err == EMFILE || err == ENFILE || err == ENOMEM;
}

int folder_open(int parent, const char *path)
{
	return openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* An item of a list points to the text of one of these. */
struct name {
	ino_t inode;
	char text[];
};

static struct name *name_of(const char *item)
{
	return (struct name *)(item - offsetof(struct name, text));
}

ino_t name_inode(const char *item)
{
	return name_of(item)->inode;
}

static int add_name(struct names *names, const char *text, ino_t inode)
{
	char **items = reallocarray(names->items, names->count + 1, sizeof(*items));
	size_t size = strlen(text) + 1;
	struct name *name;

	if (!items)
		return ENOMEM;
	names->items = items;
	name = malloc(sizeof(*name) + size);
	if (!name)
		return ENOMEM;
	name->inode = inode;
	items[names->count++] = memcpy(name->text, text, size);
	return 0;
}

int names_add(struct names *names, const char *name)
{
	return add_name(names, name, 0);
}

void names_free(struct names *names)
{
	for (size_t i = 0; i < names->count; i++)
		free(name_of(names->items[i]));
	free(names->items);
	*names = (struct names){ 0 };
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int read_entries(DIR *folder, struct names *names)
{
	int err = 0;

	while (!err) {
		const struct dirent *entry;

		errno = 0;
		entry = readdir(folder);
		if (!entry)
			return errno;
		if (entry->d_name[0] != '.')
			err = add_name(names, entry->d_name,
				       entry->d_type == DT_REG ? entry->d_ino : 0);
	}
	return err;
}

int folder_list(int parent, const char *path, struct names *names)
{
	int fd = folder_open(parent, path);
	DIR *folder;
	int err;

	*names = (struct names){ 0 };
	if (fd < 0)
		return errno;
	folder = fdopendir(fd);
	if (!folder) {
		close(fd);
		return ENOMEM;
	}
	err = read_entries(folder, names);
	closedir(folder);
	if (err)
		names_free(names);
	if (names->count)
		qsort(names->items, names->count, sizeof(*names->items), compare_names);
	return err;
}

int file_open(int folder, const char *path)
{
	/* A copied tree may hold anything, and a FIFO must not block us. */
	return openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

void file_end_text(char *text, size_t length)
{
	/* tar pads a sysfs file with zeros, up to the page that it claims to fill. */
	length = strnlen(text, length);
	if (length && text[length - 1] == '\n')
		length--;
	text[length] = '\0';
}

int file_read(int folder, const char *path, char *text, size_t size)
{
	int fd = file_open(folder, path);
	ssize_t length;
	int err;

	text[0] = '\0';
	if (fd < 0)
		return errno;
	length = read(fd, text, size - 1);
	err = errno;
	close(fd);
	if (length < 0)
		return err;
	file_end_text(text, length);
	return 0;
}

int parse_counter(const char *text, uint64_t *value)
{
	static const char blanks[] = " \t\r\n";
	const char *digits = text + strspn(text, blanks);
	char *end;

	if (!isdigit((unsigned char)digits[0]))
		return EINVAL;
	errno = 0;
	*value = strtoull(digits, &end, strncmp(digits, "0x", 2) ? 10 : 16);
	if (errno)
		return errno;
	return end[strspn(end, blanks)] ? EINVAL : 0;
}
