/* Checking and filling in the IPv4, TCP and UDP checksums of whole frames. */
#pragma once

#include "nic/engine/classify/parse.h"

/* A frame without such a header has no valid checksum. Nor has a fragment a transport one. */
bool checksum_l3_is_valid(const struct frame *frame, const struct key_layer *layer,
			  const struct layer_layout *layout);
bool checksum_l4_is_valid(const struct frame *frame, const struct key_layer *layer,
			  const struct layer_layout *layout);

/* Both, for unfragmented TCP or UDP in IPv4 with no options, directly after an Ethernet header. */
void checksum_check_plain(const struct frame *frame, bool *l3_ok, bool *l4_ok);

/* `flags` are WORK_L3_CHECKSUM and WORK_L4_CHECKSUM. They apply to the outer headers. */
void checksum_fill(uint8_t *data, uint32_t length, unsigned int flags);

/*
 * Linux leaves the sum of the pseudo-header alone in a transport checksum that hardware is to
 * finish. Finishes those, in a tunnel too; a checksum that is merely wrong stays wrong.
 */
void checksum_finish_partial(uint8_t *data, uint32_t length);
