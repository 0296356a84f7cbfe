/* What a soak must not use more and more of. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct usage {
	uint64_t fabric_records;
	uint64_t fabric_used_kib, fabric_file_kib;
	/* Of both survivors together. */
	uint64_t private_kib, descriptors;
};

/* The caller has joined the fabric. The survivors are it and `peer`. */
struct usage usage_measure(pid_t peer);
