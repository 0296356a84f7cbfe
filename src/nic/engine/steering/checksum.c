#include "nic/engine/steering/checksum.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

#include "nic/engine/classify/wire.h"
#include "nic/engine/work.h"

#define ALL_ONES 0xffff

/* Bytes of a frame that a checksum covers, and where in the frame it is. */
struct covered {
	uint32_t offset, size;
	uint32_t field;
	uint64_t pseudo_header;
};

/* Sums are in network byte order: one's complement addition does not care. */
static uint64_t add_bytes(uint64_t sum, const void *bytes, uint32_t size)
{
	const uint8_t *next = bytes;
	uint8_t tail[4] = { 0 };
	uint32_t word;

#pragma GCC unroll 8
	for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		sum += word;
	}
	for (uint32_t i = 0; i < size; i++)
		tail[i] = next[i];
	memcpy(&word, tail, sizeof(word));
	return sum + word;
}

static uint16_t sum_of(const uint8_t *data, const struct covered *covered)
{
	uint64_t sum = add_bytes(covered->pseudo_header, data + covered->offset, covered->size);
	uint32_t half = (sum + (sum << 32 | sum >> 32)) >> 32;

	/* Adding a number to its rotation leaves the sum of its halves, with the carry, on top. */
	return (half + (half << 16 | half >> 16)) >> 16;
}

static bool cover_ipv4_header(const struct frame *frame, const struct key_layer *layer,
			      const struct layer_layout *layout, struct covered *covered)
{
	uint32_t start = layout->l3_offset;

	if (!(layer->present & KEY_IPV4) || start + sizeof(struct iphdr) > frame->length)
		return false;
	*covered = (struct covered){
		.offset = start,
		.size = 4 * (frame->data[start] & 0xf),
		.field = start + offsetof(struct iphdr, check),
	};
	return covered->size >= sizeof(struct iphdr) && start + covered->size <= frame->length;
}

/* The IP header tells where the segment ends: a short frame is padded. */
static bool cover_segment(const struct frame *frame, const struct key_layer *layer,
			  const struct layer_layout *layout, struct covered *covered)
{
	const uint8_t *ip = frame->data + layout->l3_offset;
	bool tcp = layer->protocol == IPPROTO_TCP;
	uint32_t start = layout->l4_offset, end = layout->l3_offset;
	uint64_t sum;

	if (!(layer->present & KEY_DST_PORT) || layout->fragment)
		return false;
	if (layer->present & KEY_IPV4) {
		end += read_be16(ip + offsetof(struct iphdr, tot_len));
		sum = (uint64_t)layer->src_ip4 + layer->dst_ip4;
	} else {
		end += sizeof(struct ip6_hdr) + read_be16(ip + offsetof(struct ip6_hdr, ip6_plen));
		sum = add_bytes(0, ip + offsetof(struct ip6_hdr, ip6_src),
				2 * sizeof(struct in6_addr));
	}
	*covered = (struct covered){
		.offset = start,
		.size = end - start,
		.field = start +
			 (tcp ? offsetof(struct tcphdr, check) : offsetof(struct udphdr, check)),
		.pseudo_header = sum + htons(layer->protocol) + htons(end - start),
	};
	return end <= frame->length &&
	       end >= start + (tcp ? sizeof(struct tcphdr) : sizeof(struct udphdr));
}

bool checksum_l3_is_valid(const struct frame *frame, const struct key_layer *layer,
			  const struct layer_layout *layout)
{
	struct covered covered;

	return layer->present & KEY_IPV6 || (cover_ipv4_header(frame, layer, layout, &covered) &&
					     sum_of(frame->data, &covered) == ALL_ONES);
}

bool checksum_l4_is_valid(const struct frame *frame, const struct key_layer *layer,
			  const struct layer_layout *layout)
{
	struct covered covered;

	if (!cover_segment(frame, layer, layout, &covered))
		return false;
	/* UDP over IPv4 may go without. */
	if (layer->protocol == IPPROTO_UDP && !read_be16(frame->data + covered.field))
		return layer->present & KEY_IPV4;
	return sum_of(frame->data, &covered) == ALL_ONES;
}

/* Flattened, so that the compiler makes use of what is known about the layout. */
__attribute__((flatten)) void checksum_check_plain(const struct frame *frame, bool *l3_ok,
						   bool *l4_ok)
{
	const struct layer_layout layout = { ETH_HLEN, ETH_HLEN + IP4_SIZE, false };
	const uint8_t *ip = frame->data + ETH_HLEN;
	struct key_layer layer = { .present = KEY_IPV4 | KEY_DST_PORT,
				   .protocol = ip[IP4_PROTOCOL_AT] };

	memcpy(&layer.src_ip4, ip + IP4_SRC_AT, sizeof(layer.src_ip4));
	memcpy(&layer.dst_ip4, ip + IP4_DST_AT, sizeof(layer.dst_ip4));
	*l4_ok = checksum_l4_is_valid(frame, &layer, &layout);
	*l3_ok = sum_of(ip, &(struct covered){ .size = IP4_SIZE }) == ALL_ONES;
}

static void store(uint8_t *data, const struct covered *covered, bool zero_means_none)
{
	uint16_t checksum = 0;

	memcpy(data + covered->field, &checksum, sizeof(checksum));
	checksum = ~sum_of(data, covered);
	if (!checksum && zero_means_none)
		checksum = ALL_ONES;
	memcpy(data + covered->field, &checksum, sizeof(checksum));
}

void checksum_fill(uint8_t *data, uint32_t length, unsigned int flags)
{
	const struct frame frame = { data, length, length, FRAME_LINK_ETHERNET };
	struct frame_layout layout;
	struct covered covered;
	struct flow_key key;

	parse_frame(&frame, &key, &layout);
	if (flags & WORK_L3_CHECKSUM &&
	    cover_ipv4_header(&frame, &key.outer, &layout.outer, &covered))
		store(data, &covered, false);
	if (flags & WORK_L4_CHECKSUM && cover_segment(&frame, &key.outer, &layout.outer, &covered))
		store(data, &covered, key.outer.protocol == IPPROTO_UDP);
}

static void finish_layer(uint8_t *data, const struct frame *frame, const struct key_layer *layer,
			 const struct layer_layout *layout)
{
	struct covered covered;
	uint16_t partial;

	if (!cover_segment(frame, layer, layout, &covered))
		return;
	partial = sum_of(data, &(struct covered){ .pseudo_header = covered.pseudo_header });
	if (memcmp(data + covered.field, &partial, sizeof(partial)) == 0)
		store(data, &covered, layer->protocol == IPPROTO_UDP);
}

void checksum_finish_partial(uint8_t *data, uint32_t length)
{
	const struct frame frame = { data, length, length, FRAME_LINK_ETHERNET };
	struct frame_layout layout;
	struct flow_key key;

	parse_frame(&frame, &key, &layout);
	if (layout.tunnel != TUNNEL_NONE)
		finish_layer(data, &frame, &key.inner, &layout.inner);
	finish_layer(data, &frame, &key.outer, &layout.outer);
}
