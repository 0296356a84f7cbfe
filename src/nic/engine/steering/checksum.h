/* Filling in the IPv4, TCP and UDP checksums of whole frames. */
#pragma once

#include <stdint.h>

/* `flags` are WORK_L3_CHECKSUM and WORK_L4_CHECKSUM. They apply to the outer headers. */
void checksum_fill(uint8_t *data, uint32_t length, unsigned int flags);

/*
 * Linux leaves the sum of the pseudo-header alone in a transport checksum that hardware is to
 * finish. Finishes those, in a tunnel too; a checksum that is merely wrong stays wrong.
 */
void checksum_finish_partial(uint8_t *data, uint32_t length);
