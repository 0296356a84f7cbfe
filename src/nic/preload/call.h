/* One call of the program's on a descriptor that may be an emulated file's. */
#pragma once

#include <errno.h>

#include "nic/abi/descriptor.h"
#include "nic/util/macros.h"

struct file_call {
	struct file *file;
	const struct file_ops *ops;
	int saved_errno;
	int error; /* what the operation gave; FILE_PASS if there was none */
	size_t done;
};

/* Takes over the reference. call_end() must follow. */
static inline struct file_call call_on(struct file *file)
{
	return (struct file_call){ file, file->ops, errno, FILE_PASS, 0 };
}

/* Says whether the descriptor is emulated. If so, call_end() must follow. */
static inline bool call_begin(struct file_call *call, int fd)
{
	struct file *file = descriptor_get(fd);

	if (likely(!file))
		return false;
	*call = call_on(file);
	return true;
}

/* Says whether the call has been served. If so, call_result() is what it returns. */
static inline bool call_end(struct file_call *call)
{
	file_put(call->file);
	errno = call->error > 0 ? call->error : call->saved_errno;
	return call->error != FILE_PASS;
}

static inline ssize_t call_result(const struct file_call *call)
{
	return call->error ? -1 : (ssize_t)call->done;
}
