#include "lib/stats/kept_files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/stats/files.h"

struct kept_file {
	char *device, *folder, *name;
	ino_t inode;
	int fd;
	bool was_read;
};

struct kept_files {
	size_t count, limit;
	size_t expected; /* each snapshot reads them in much the same order */
	struct kept_file items[];
};

struct kept_files *kept_files_create(size_t limit)
{
	struct kept_files *files = calloc(1, sizeof(*files) + limit * sizeof(*files->items));

	if (files)
		files->limit = limit;
	return files;
}

static void let_go(const struct kept_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	free(file->device);
	free(file->folder);
	free(file->name);
}

void kept_files_destroy(struct kept_files *files)
{
	for (size_t i = 0; files && i < files->count; i++)
		let_go(&files->items[i]);
	free(files);
}

static struct kept_file *find(struct kept_files *files, const struct file_key *key)
{
	for (size_t i = 0; i < files->count; i++) {
		struct kept_file *file = &files->items[(files->expected + i) % files->count];

		if (file->inode == key->inode && !strcmp(file->name, key->name) &&
		    !strcmp(file->folder, key->folder) && !strcmp(file->device, key->device)) {
			files->expected = file - files->items + 1;
			return file;
		}
	}
	return NULL;
}

static struct kept_file *keep(struct kept_files *files, int folder, const struct file_key *key)
{
	struct kept_file file = { strdup(key->device), strdup(key->folder), strdup(key->name),
				  key->inode, .fd = file_open(folder, key->name) };

	if (!file.device || !file.folder || !file.name || file.fd < 0) {
		let_go(&file);
		return NULL;
	}
	files->items[files->count] = file;
	return &files->items[files->count++];
}

bool kept_files_read(struct kept_files *files, int folder, const struct file_key *key, char *text,
		     size_t size)
{
	struct kept_file *file;
	ssize_t length;

	if (!files || !key->inode)
		return false;
	file = find(files, key);
	if (!file && files->count < files->limit)
		file = keep(files, folder, key);
	length = file ? pread(file->fd, text, size - 1, 0) : -1;
	if (length < 0)
		return false;
	file->was_read = true;
	file_end_text(text, length);
	return true;
}

void kept_files_sweep(struct kept_files *files)
{
	size_t kept = 0;

	if (!files)
		return;
	for (size_t i = 0; i < files->count; i++) {
		struct kept_file file = files->items[i];

		if (file.was_read) {
			file.was_read = false;
			files->items[kept++] = file;
		} else {
			let_go(&file);
		}
	}
	files->count = kept;
	files->expected = 0;
}
