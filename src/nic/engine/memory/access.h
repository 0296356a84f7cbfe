/*
 * Access to registered memory, by key. Each call checks the key, the protection domain, the
 * rights and the whole of the segment, and returns false if any is wrong or the memory has gone.
 * All need the engine's lock.
 */
#pragma once

#include <sys/uio.h>

#include "nic/engine/base/engine.h"
#include "nic/engine/base/work.h"
#include "nic/util/guard.h"

/* The accesses of a QP for which mlx5 serves no page fault. */
enum unpaged_access {
	UNPAGED_READS = 1 << 0,
	UNPAGED_WRITES = 1 << 1,
};

struct accessor {
	struct engine *engine;
	unsigned int device;
	uint32_t domain;
	uint32_t qp_number; /* for type 2 windows */
	uint8_t unpaged;    /* enum unpaged_access */
};

/* `rights` are IBV_ACCESS_* bits; 0 is a local read. Touches no memory. */
bool memory_permits(const struct accessor *who, const struct segment *segment, unsigned int rights);

/*
 * These copy `size` bytes at `offset` in the segment. An on-demand page that the device has not
 * mapped faults in the rest of the segment. A write stores its last bytes last, because programs
 * poll them to see it arrive.
 */
bool memory_read(const struct accessor *who, const struct segment *segment, unsigned int rights,
		 uint32_t offset, void *to, uint32_t size);
bool memory_write(const struct accessor *who, const struct segment *segment, unsigned int rights,
		  uint32_t offset, const void *from, uint32_t size);

/* Where in registered memory a link is to read a payload. */
struct memory_source {
	const struct accessor *who;
	const struct segment *segment;
	unsigned int rights;
	uint32_t offset;
};

/* Like memory_read(), but the reader is given the bytes where they are. `size` is not 0. */
bool memory_read_in_place(const struct memory_source *source, uint32_t size,
			  const struct reader *reader);

/*
 * Call before copying bytes in the first segment of a scatter list. If that would cause an ODP page
 * fault, the other segments are faulted in too. False if that fails. The copies check the keys.
 */
bool memory_fault_list(const struct accessor *who, const struct segment *segments,
		       unsigned int count, unsigned int rights, uint32_t offset, uint32_t size);

/*
 * Batched local access: each copies between the start of segments[i] and the i-th iovec. The checks
 * are the same, but consecutive segments with one key share them, and the bytes of a write are
 * stored in any order. Both return how many segments came before the first failure.
 */
unsigned int memory_read_each(const struct accessor *who, const struct segment *segments,
			      const struct iovec *to, unsigned int count);
unsigned int memory_write_each(const struct accessor *who, const struct segment *segments,
			       const struct iovec *from, unsigned int count);

/* WORK_COMPARE_SWAP or WORK_FETCH_ADD on eight aligned bytes, in the host's byte order. */
bool memory_atomic(const struct accessor *who, const struct segment *segment,
		   enum work_opcode opcode, uint64_t compare, uint64_t operand, uint64_t *original);

bool memory_bind_window(const struct accessor *who, const struct window_binding *binding);
bool memory_invalidate_key(const struct accessor *who, uint32_t key);
