/*
 * Access to memory that the program may unmap at any moment, like the kernel's copy_from_user().
 * Each call fails where a plain access would raise SIGSEGV or SIGBUS, and may have done part of its
 * work by then. They make no system call unless the thread blocks one of those signals.
 * fault_signals_take() must come first.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

bool guard_read(void *to, const void *guarded, size_t size);

/* A fault abandons the function at any point, so it must take no lock and own nothing. */
struct reader {
	void (*read)(const void *guarded, void *context);
	void *context;
};

/* Instead of a copy: lets the reader read those bytes where they are. */
bool guard_read_in_place(const struct reader *reader, const void *guarded, size_t size);

/* The last bytes are stored last, for programs that poll the end of a buffer. */
bool guard_write(void *guarded, const void *from, size_t size);

/* Several copies with one sigsetjmp(). They return how many were complete before a fault. */
size_t guard_read_each(const struct iovec *to, void *const *guarded, size_t count);
size_t guard_write_each(void *const *guarded, const struct iovec *from, size_t count);

bool guard_compare_swap(uint64_t *guarded, uint64_t compare, uint64_t swap, uint64_t *original);
bool guard_fetch_add(uint64_t *guarded, uint64_t addend, uint64_t *original);

/* Call after anything that may have blocked a signal in this thread. */
void guard_forget_mask(void);

/*
 * For the signal handler. Returns true if one of the calls above raised the signal; that call then
 * fails once the handler returns.
 */
bool guard_catch(const siginfo_t *info, ucontext_t *context);
