#include "nic/util/guard.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <string.h>
#include <ucontext.h>

#include "nic/util/macros.h"
#include "nic/util/sys.h"

/* A wide load or store may be reported by the address of its aligned block. */
#define FAULT_ADDRESS_SLACK 64

enum access_kind {
	ACCESS_READ,
	ACCESS_READ_IN_PLACE,
	ACCESS_WRITE,
	ACCESS_COMPARE_SWAP,
	ACCESS_FETCH_ADD,
	ACCESS_READ_EACH,
	ACCESS_WRITE_EACH,
};

struct access {
	enum access_kind kind;
	void *guarded;
	size_t size;
	void *result;
	const void *operand;
};

/* Several copies under one guard. `access` describes the one that is under way. */
struct series {
	struct access access;
	void *const *guarded;
	const struct iovec *ours;
	size_t count, done;
};

struct attempt {
	const struct access *access;
	struct attempt *interrupted;
	sigjmp_buf escape;
};

static THREAD_LOCAL struct attempt *volatile current;
static THREAD_LOCAL volatile bool known_unblocked;

static void write_in_order(char *to, const char *from, size_t size)
{
	const size_t tail = sizeof(uint64_t);

	if (size < tail) {
		for (size_t i = 0; i < size; i++)
			__atomic_store_n(&to[i], from[i], __ATOMIC_RELEASE);
		return;
	}
	if (size > tail)
		memmove(to, from, size - tail);
	atomic_thread_fence(memory_order_release);
	memmove(to + size - tail, from + size - tail, tail);
}

static ALWAYS_INLINE void copy_each(struct series *series, bool write)
{
	const struct series given = *series;

	for (size_t i = 0; i < given.count; series->done = ++i) {
		void *guarded = given.guarded[i], *ours = given.ours[i].iov_base;
		size_t size = given.ours[i].iov_len;

		series->access.guarded = guarded;
		series->access.size = size;
		atomic_signal_fence(memory_order_seq_cst);
		memmove(write ? guarded : ours, write ? ours : guarded, size);
		atomic_signal_fence(memory_order_seq_cst);
	}
}

/* Not inlined, so that its variables are not in the frame that calls sigsetjmp(). */
__attribute__((noinline)) static void perform(const struct access *access)
{
	const uint64_t *operand = access->operand;
	const struct reader *reader = access->operand;
	uint64_t *word = access->guarded, *result = access->result;

	switch (access->kind) {
	case ACCESS_READ:
		memmove(access->result, access->guarded, access->size);
		break;
	case ACCESS_READ_IN_PLACE:
		reader->read(access->guarded, reader->context);
		break;
	case ACCESS_WRITE:
		write_in_order(access->guarded, access->operand, access->size);
		break;
	case ACCESS_COMPARE_SWAP:
		__atomic_compare_exchange_n(word, result, *operand, false, __ATOMIC_SEQ_CST,
					    __ATOMIC_SEQ_CST);
		break;
	case ACCESS_FETCH_ADD:
		*result = __atomic_fetch_add(word, *operand, __ATOMIC_SEQ_CST);
		break;
	case ACCESS_READ_EACH:
		copy_each(container_of(access, struct series, access), false);
		break;
	case ACCESS_WRITE_EACH:
		copy_each(container_of(access, struct series, access), true);
		break;
	}
}

static bool attempt(const struct access *access)
{
	struct attempt this;

	this.access = access;
	this.interrupted = current;
	if (sigsetjmp(this.escape, 0)) {
		current = this.interrupted;
		return false;
	}
	current = &this;
	perform(access);
	current = this.interrupted;
	return true;
}

/* The kernel ends a process that faults while the signal is blocked, handler or not. */
__attribute__((noinline)) static bool attempt_unblocked(const struct access *access)
{
	sigset_t faults, previous;
	bool done;

	sigemptyset(&previous);
	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	sigaddset(&faults, SIGBUS);
	sys_sigmask(SIG_UNBLOCK, &faults, &previous);
	done = attempt(access);
	if (sigismember(&previous, SIGSEGV) || sigismember(&previous, SIGBUS))
		sys_sigmask(SIG_SETMASK, &previous, NULL);
	else
		known_unblocked = true;
	return done;
}

static bool guarded_access(const struct access *access)
{
	return likely(known_unblocked) ? attempt(access) : attempt_unblocked(access);
}

bool guard_read(void *to, const void *guarded, size_t size)
{
	return guarded_access(&(struct access){ ACCESS_READ, (void *)guarded, size, to, NULL });
}

bool guard_read_in_place(const struct reader *reader, const void *guarded, size_t size)
{
	return guarded_access(
		&(struct access){ ACCESS_READ_IN_PLACE, (void *)guarded, size, NULL, reader });
}

bool guard_write(void *guarded, const void *from, size_t size)
{
	return guarded_access(&(struct access){ ACCESS_WRITE, guarded, size, NULL, from });
}

static size_t access_each(enum access_kind kind, void *const *guarded, const struct iovec *ours,
			  size_t count)
{
	struct series series = { { .kind = kind }, guarded, ours, count, 0 };

	guarded_access(&series.access);
	return series.done;
}

size_t guard_read_each(const struct iovec *to, void *const *guarded, size_t count)
{
	return access_each(ACCESS_READ_EACH, guarded, to, count);
}

size_t guard_write_each(void *const *guarded, const struct iovec *from, size_t count)
{
	return access_each(ACCESS_WRITE_EACH, guarded, from, count);
}

bool guard_compare_swap(uint64_t *guarded, uint64_t compare, uint64_t swap, uint64_t *original)
{
	*original = compare;
	return guarded_access(&(struct access){ ACCESS_COMPARE_SWAP, guarded, sizeof(*guarded),
						original, &swap });
}

bool guard_fetch_add(uint64_t *guarded, uint64_t addend, uint64_t *original)
{
	return guarded_access(
		&(struct access){ ACCESS_FETCH_ADD, guarded, sizeof(*guarded), original, &addend });
}

void guard_forget_mask(void)
{
	known_unblocked = false;
}

static void escape(void)
{
	siglongjmp(current->escape, 1);
}

/*
 * Returning from the handler, unlike jumping out of it, has the kernel restore the signal mask,
 * the alternate stack and the floating-point modes.
 */
static void resume_at_escape(ucontext_t *context)
{
#if defined(__x86_64__)
	greg_t *registers = context->uc_mcontext.gregs;

	/* The stack as a call instruction would leave it. */
	registers[REG_RSP] = (greg_t)align_down(registers[REG_RSP], 16) - 8;
	registers[REG_RIP] = (greg_t)escape;
#elif defined(__aarch64__)
	context->uc_mcontext.pc = (uintptr_t)escape;
#else
	sys_sigmask(SIG_SETMASK, &context->uc_sigmask, NULL);
	escape();
#endif
}

bool guard_catch(const siginfo_t *info, ucontext_t *context)
{
	uintptr_t address = (uintptr_t)info->si_addr, start;

	/* Someone may have sent the signal, or a handler that interrupted us may have faulted. */
	if (!current || info->si_code <= 0)
		return false;
	start = (uintptr_t)current->access->guarded;
	if (address < align_down(start, FAULT_ADDRESS_SLACK) ||
	    address >= align_up(start + current->access->size, FAULT_ADDRESS_SLACK))
		return false;
	resume_at_escape(context);
	return true;
}
