/*
 * This process's view of the fabric's file. Address space for all of it is reserved at once, so
 * that pointers stay valid, but only the part in use is accessible: mlockall() would otherwise
 * fill the whole sparse file.
 */
#include <errno.h>
#include <sys/mman.h>

#include "nic/fabric/layout.h"
#include "nic/util/sys.h"

struct fabric *fabric;

static uint32_t mapped_size, accessible_size;

int fabric_map(int fd, uint32_t capacity)
{
	void *base = sys_mmap(NULL, capacity, PROT_NONE, MAP_SHARED | MAP_NORESERVE, fd);

	if (base == MAP_FAILED)
		return errno;
	/* A child is a process of its own, which attaches if it needs to. */
	sys_madvise(base, capacity, MADV_DONTFORK);
	sys_madvise(base, capacity, MADV_DONTDUMP);
	fabric = base;
	mapped_size = capacity;
	accessible_size = 0;
	return 0;
}

void fabric_unmap(void)
{
	sys_munmap(fabric, mapped_size);
	fabric = NULL;
}

int fabric_reveal(uint32_t size)
{
	if (size <= accessible_size)
		return 0;
	if (size > mapped_size)
		return ENOSPC;
	if (sys_mprotect((char *)fabric + accessible_size, size - accessible_size,
			 PROT_READ | PROT_WRITE))
		return errno;
	accessible_size = size;
	return 0;
}

void fabric_follow_growth(void)
{
	/* This only moves the boundary between two existing mappings, which cannot fail. */
	fabric_reveal(fabric->heap.backed);
}

/* Lets the kernel touch the pages: where a store would raise SIGBUS, a system call fails. */
static bool populate(char *start, size_t size)
{
	bool done;
	int zero;

	if (sys_madvise(start, size, MADV_POPULATE_WRITE) == 0)
		return true;
	if (errno != EINVAL)
		return false;

	/* Linux before 5.14 */
	zero = sys_open("/dev/zero", O_RDONLY, 0);
	if (zero < 0)
		return false;
	done = sys_read(zero, start, size) == (ssize_t)size;
	sys_close(zero);
	return done;
}

int fabric_back(uint32_t size)
{
	uint32_t from = accessible_size;
	int saved_errno = errno;
	int error = fabric_reveal(size);

	if (!error && size > from && !populate((char *)fabric + from, size - from)) {
		sys_mprotect((char *)fabric + from, size - from, PROT_NONE);
		accessible_size = from;
		error = ENOSPC;
	}
	errno = saved_errno;
	return error;
}

void fabric_shed_pages(void)
{
	sys_madvise(fabric, accessible_size, MADV_DONTNEED);
}
