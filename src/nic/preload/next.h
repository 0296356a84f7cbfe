/*
 * What every wrapper needs: to be exported, and to find the function that it hides.
 *
 * The busiest wrappers end in a tail call. A system call empties the processor's stack of
 * return addresses, so each frame that waits for one costs a mispredicted branch.
 */
#pragma once

#include <stdatomic.h>

#include "nic/util/macros.h"

#define WRAPPER __attribute__((visibility("default")))

struct next_function {
	const char *name;
	_Atomic(void *) address;
};

/* Keeps errno. A function that libc lacks is replaced by one that fails with ENOSYS. */
void *next_look_up(struct next_function *function);

static inline void *next_address(struct next_function *function)
{
	void *address = atomic_load_explicit(&function->address, memory_order_relaxed);

	return likely(address) ? address : next_look_up(function);
}

/*
 * The next definition of a function, as in NEXT(close)(fd). All are found when the library is
 * loaded, or on first use by a constructor that runs earlier.
 */
#define NEXT(function)                                                                             \
	({                                                                                         \
		static struct next_function next                                                   \
			__attribute__((section("next_functions"))) = { .name = #function };        \
		(__typeof__(&(function)))next_address(&next);                                      \
	})
