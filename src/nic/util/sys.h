/*
 * System calls whose libc functions this library wraps. The NIC's own code uses these, so that
 * it never re-enters a wrapper with a lock held and is never a cancellation point.
 */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

static inline int sys_openat(int folder, const char *path, int flags, mode_t mode)
{
	return (int)syscall(SYS_openat, folder, path, flags | O_CLOEXEC, mode);
}

static inline int sys_open(const char *path, int flags, mode_t mode)
{
	return sys_openat(AT_FDCWD, path, flags, mode);
}

static inline int sys_close(int fd)
{
	return (int)syscall(SYS_close, fd);
}

static inline ssize_t sys_read(int fd, void *buffer, size_t size)
{
	return syscall(SYS_read, fd, buffer, size);
}

static inline ssize_t sys_write(int fd, const void *buffer, size_t size)
{
	return syscall(SYS_write, fd, buffer, size);
}

static inline int sys_ioctl(int fd, unsigned long request, void *argument)
{
	return (int)syscall(SYS_ioctl, fd, request, argument);
}

static inline int sys_fcntl(int fd, int command, long argument)
{
	return (int)syscall(SYS_fcntl, fd, command, argument);
}

static inline void *sys_mmap_at(void *address, size_t size, int protection, int flags, int fd,
				off_t offset)
{
	return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

static inline void *sys_mmap(void *address, size_t size, int protection, int flags, int fd)
{
	return sys_mmap_at(address, size, protection, flags, fd, 0);
}

static inline int sys_munmap(void *address, size_t size)
{
	return (int)syscall(SYS_munmap, address, size);
}

static inline int sys_mprotect(void *address, size_t size, int protection)
{
	return (int)syscall(SYS_mprotect, address, size, protection);
}

static inline int sys_madvise(void *address, size_t size, int advice)
{
	return (int)syscall(SYS_madvise, address, size, advice);
}

/* Of the calling thread. The kernel reads and writes only the start of a sigset_t. */
static inline void sys_sigmask(int how, const sigset_t *set, sigset_t *previous)
{
	syscall(SYS_rt_sigprocmask, how, set, previous, (size_t)_NSIG / 8);
}
