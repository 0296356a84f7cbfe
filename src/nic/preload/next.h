/* What every wrapper needs: to be exported, and to find the function that it hides. */
#pragma once

#include <stdatomic.h>

#include "nic/util/macros.h"

#define WRAPPER __attribute__((visibility("default")))

/* Keeps errno. A function that libc lacks is replaced by one that fails with ENOSYS. */
void *next_look_up(const char *name);

static inline void *next_cached(_Atomic(void *) *cache, const char *name)
{
	void *function = atomic_load_explicit(cache, memory_order_relaxed);

	if (unlikely(!function)) {
		function = next_look_up(name);
		atomic_store_explicit(cache, function, memory_order_relaxed);
	}
	return function;
}

/*
 * The next definition of a function, as in NEXT(close)(fd). It is found on first use, because
 * other libraries' constructors call wrappers before this one's has run.
 */
#define NEXT(function)                                                                             \
	({                                                                                         \
		static _Atomic(void *) cache;                                                      \
		(__typeof__(&(function)))next_cached(&cache, #function);                           \
	})
