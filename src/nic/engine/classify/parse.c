/* Parses any frame, however odd or short, one field at a time. */
#include "nic/engine/classify/parse.h"

#include "nic/engine/classify/wire.h"

enum {
	UDP_SIZE = 8,
	VXLAN_VNI_AT = 4,
	VXLAN_SIZE = 8,
	MPLS_SIZE = 4,
	MPLS_BOTTOM = 0x100,

	GRE_CHECKSUM = 0x8000,
	GRE_ROUTING = 0x4000,
	GRE_HAS_KEY = 0x2000,
	GRE_SEQUENCE = 0x1000,
	GRE_VERSION = 0x0007,
	GRE_PART_SIZE = 4,

	IP6_FRAGMENT_OFFSET = 0xfff8,
	IP6_MORE_FRAGMENTS = 0x0001,
	IP6_EXTENSION_UNIT = 8,

	LOOPBACK_SIZE = 4,
	COOKED_TYPE_AT = 14,
	COOKED2_SIZE = 20,
};

struct parser {
	const uint8_t *data;
	uint64_t at; /* where the next header starts, which may be past the end */
	uint64_t end;
	struct key_layer *layer;
	struct layer_layout *layout;
	bool ran_out;
};

static bool has(struct parser *p, unsigned int size)
{
	if (likely(p->at + size <= p->end))
		return true;
	p->ran_out = true;
	return false;
}

static const uint8_t *header(const struct parser *p)
{
	return p->data + p->at;
}

/* Copies a field of the current header if it is all there. */
static inline bool copy_field(struct parser *p, unsigned int offset, void *field, size_t size)
{
	if (!has(p, offset + size))
		return false;
	memcpy(field, header(p) + offset, size);
	return true;
}

static inline bool take(struct parser *p, unsigned int offset, void *field, size_t size,
			enum key_present present)
{
	if (!copy_field(p, offset, field, size))
		return false;
	p->layer->present |= present;
	return true;
}

/* What follows an IP packet in its frame is padding, not a header. */
static void end_after(struct parser *p, unsigned int length)
{
	p->end = MIN(p->end, p->at + length);
}

static void parse_transport(struct parser *p)
{
	struct key_layer *layer = p->layer;

	p->layout->l4_offset = p->at;
	if (layer->protocol != IPPROTO_TCP && layer->protocol != IPPROTO_UDP)
		return;
	take(p, 0, &layer->src_port, sizeof(layer->src_port), KEY_SRC_PORT);
	take(p, 2, &layer->dst_port, sizeof(layer->dst_port), KEY_DST_PORT);
}

static void parse_ip4(struct parser *p)
{
	struct key_layer *layer = p->layer;

	if (!has(p, 1))
		return;

	const uint8_t *ip = header(p);
	unsigned int size = (ip[0] & 0xf) * 4;

	if (ip[0] >> 4 != 4 || size < IP4_SIZE)
		return;
	layer->present |= KEY_IPV4;
	p->layout->l3_offset = p->at;
	take(p, IP4_TOS_AT, &layer->tos, 1, KEY_TOS);
	if (!take(p, IP4_PROTOCOL_AT, &layer->protocol, 1, KEY_PROTOCOL))
		return;
	take(p, IP4_SRC_AT, &layer->src_ip4, sizeof(layer->src_ip4), KEY_SRC_IP);
	take(p, IP4_DST_AT, &layer->dst_ip4, sizeof(layer->dst_ip4), KEY_DST_IP);

	uint16_t fragment = read_be16(ip + IP4_FRAGMENT_AT);
	uint16_t length = read_be16(ip + IP4_LENGTH_AT);

	p->layout->fragment = fragment & (IP4_MORE_FRAGMENTS | IP4_FRAGMENT_OFFSET);
	if (fragment & IP4_FRAGMENT_OFFSET)
		return;
	/* Segmentation offload leaves the length zero. */
	if (length)
		end_after(p, length);
	p->at += size;
	parse_transport(p);
}

static void parse_ip6_payload(struct parser *p, uint8_t next)
{
	bool first_fragment = true;

	while (is_ip6_extension(next)) {
		bool is_fragment = next == IPPROTO_FRAGMENT;

		if (!first_fragment || !has(p, is_fragment ? 4 : 2))
			return;

		const uint8_t *extension = header(p);

		next = extension[0];
		p->at += IP6_EXTENSION_UNIT * (is_fragment ? 1 : 1 + extension[1]);
		if (is_fragment) {
			uint16_t bits = read_be16(extension + 2);

			first_fragment = !(bits & IP6_FRAGMENT_OFFSET);
			p->layout->fragment = bits & (IP6_FRAGMENT_OFFSET | IP6_MORE_FRAGMENTS);
		}
	}
	p->layer->protocol = next;
	p->layer->present |= KEY_PROTOCOL;
	if (first_fragment)
		parse_transport(p);
}

static void parse_ip6(struct parser *p)
{
	struct key_layer *layer = p->layer;

	if (!has(p, 1) || header(p)[0] >> 4 != 6)
		return;

	const uint8_t *ip = header(p);

	layer->present |= KEY_IPV6;
	p->layout->l3_offset = p->at;
	if (has(p, 2)) {
		layer->tos = ip6_traffic_class(ip);
		layer->present |= KEY_TOS;
	}
	take(p, 0, &layer->flow_label, sizeof(layer->flow_label), KEY_FLOW_LABEL);
	layer->flow_label &= htobe32(IP6_FLOW_LABEL);
	take(p, IP6_SRC_AT, layer->src_ip6, sizeof(layer->src_ip6), KEY_SRC_IP);
	take(p, IP6_DST_AT, layer->dst_ip6, sizeof(layer->dst_ip6), KEY_DST_IP);
	if (!has(p, IP6_NEXT_AT + 1))
		return;

	uint16_t length = read_be16(ip + IP6_LENGTH_AT);

	p->at += IP6_SIZE;
	/* Jumbograms and segmentation offload leave the length zero. */
	if (length)
		end_after(p, length);
	parse_ip6_payload(p, ip[IP6_NEXT_AT]);
}

/* For links and tunnels that do not say what they carry. Zero if it is not IP. */
static uint16_t type_by_ip_version(struct parser *p)
{
	unsigned int version = has(p, 1) ? header(p)[0] >> 4 : 0;

	return version == 4 ? ETH_P_IP : version == 6 ? ETH_P_IPV6 : 0;
}

static bool is_mpls(uint16_t type)
{
	return type == ETH_P_MPLS_UC || type == ETH_P_MPLS_MC;
}

/* Returns the ether type of what lies under the labels. */
static uint16_t skip_labels(struct parser *p)
{
	while (has(p, MPLS_SIZE)) {
		bool bottom = read_be32(header(p)) & MPLS_BOTTOM;

		p->at += MPLS_SIZE;
		if (bottom)
			return type_by_ip_version(p);
	}
	return 0;
}

static void parse_network(struct parser *p, uint16_t type)
{
	p->layer->ether_type = htobe16(type);
	p->layer->present |= KEY_ETHER_TYPE;
	if (is_mpls(type)) {
		take(p, 0, &p->layer->mpls, MPLS_SIZE, KEY_MPLS);
		type = skip_labels(p);
	}
	if (type == ETH_P_IP)
		parse_ip4(p);
	else if (type == ETH_P_IPV6)
		parse_ip6(p);
}

/* The type was worked out rather than read, and zero means that it is unknown. */
static void parse_derived(struct parser *p, uint16_t type)
{
	if (type)
		parse_network(p, type);
}

/* Reads a link header's type, and looks through one tag. Only a customer tag can be matched. */
static void parse_link(struct parser *p, unsigned int type_at, unsigned int size)
{
	if (!has(p, type_at + 2))
		return;

	uint16_t type = read_be16(header(p) + type_at);

	p->at += size;
	if (type == ETH_P_8021Q || type == ETH_P_8021AD) {
		if (type == ETH_P_8021Q)
			take(p, 0, &p->layer->vlan, sizeof(p->layer->vlan), KEY_VLAN);
		if (!has(p, VLAN_TAG_SIZE))
			return;
		type = read_be16(header(p) + 2);
		p->at += VLAN_TAG_SIZE;
	}
	parse_network(p, type);
}

static void parse_ethernet(struct parser *p)
{
	take(p, 0, p->layer->dst_mac, ETH_ALEN, KEY_DST_MAC);
	take(p, ETH_ALEN, p->layer->src_mac, ETH_ALEN, KEY_SRC_MAC);
	parse_link(p, ETHER_TYPE_AT, ETH_HLEN);
}

static void parse_loopback(struct parser *p)
{
	if (!has(p, LOOPBACK_SIZE))
		return;

	uint32_t family = read_be32(header(p));

	if (family > UINT16_MAX)
		family = __builtin_bswap32(family);
	p->at += LOOPBACK_SIZE;
	/* The BSDs agree on the number of IPv4 only. */
	if (family == 2)
		parse_network(p, ETH_P_IP);
	else if (family == 24 || family == 28 || family == 30)
		parse_network(p, ETH_P_IPV6);
}

static struct parser parse_outer_layer(const struct frame *frame, struct flow_key *key,
				       struct layer_layout *layout)
{
	struct parser p = { frame->data, 0, frame->captured, &key->outer, layout, false };

	switch (frame->link) {
	case FRAME_LINK_ETHERNET:
		parse_ethernet(&p);
		break;
	case FRAME_LINK_COOKED:
		parse_link(&p, COOKED_TYPE_AT, COOKED_TYPE_AT + 2);
		break;
	case FRAME_LINK_COOKED2:
		parse_link(&p, 0, COOKED2_SIZE);
		break;
	case FRAME_LINK_NULL:
	case FRAME_LINK_LOOP:
		parse_loopback(&p);
		break;
	case FRAME_LINK_RAW_IP:
	case FRAME_LINK_IPV4:
	case FRAME_LINK_IPV6:
		parse_derived(&p, type_by_ip_version(&p));
		break;
	default:
		break;
	}
	return p;
}

static void parse_vxlan(struct parser *p, struct key_tunnel *tunnel)
{
	if (copy_field(p, VXLAN_VNI_AT, (uint8_t *)&tunnel->vni + 1, 3))
		tunnel->present |= KEY_VNI;
	p->at += VXLAN_SIZE;
	parse_ethernet(p);
}

static void parse_labelled(struct parser *p, struct key_tunnel *tunnel, __be32 *label,
			   enum key_tunnel_present present)
{
	if (copy_field(p, 0, label, MPLS_SIZE))
		tunnel->present |= present;
	parse_derived(p, skip_labels(p));
}

static void parse_gre(struct parser *p, struct key_tunnel *tunnel)
{
	if (!copy_field(p, 2, &tunnel->gre_protocol, sizeof(tunnel->gre_protocol)))
		return;
	tunnel->present |= KEY_GRE_PROTOCOL;

	uint16_t flags = read_be16(header(p));
	uint16_t type = be16toh(tunnel->gre_protocol);

	p->at += flags & (GRE_CHECKSUM | GRE_ROUTING) ? 2 * GRE_PART_SIZE : GRE_PART_SIZE;
	if (flags & GRE_HAS_KEY) {
		if (copy_field(p, 0, &tunnel->gre_key, GRE_PART_SIZE))
			tunnel->present |= KEY_GRE_KEY;
		p->at += GRE_PART_SIZE;
	}
	if (flags & GRE_SEQUENCE)
		p->at += GRE_PART_SIZE;
	if (flags & (GRE_ROUTING | GRE_VERSION))
		return;
	if (type == ETH_P_TEB)
		parse_ethernet(p);
	else if (is_mpls(type))
		parse_labelled(p, tunnel, &tunnel->mpls_over_gre, KEY_MPLS_OVER_GRE);
	else
		parse_derived(p, type);
}

static enum tunnel_kind parse_udp_tunnel(struct parser *p, struct flow_key *key)
{
	p->at += UDP_SIZE;
	switch (be16toh(key->outer.dst_port)) {
	case VXLAN_PORT:
		parse_vxlan(p, &key->tunnel);
		return TUNNEL_VXLAN;
	case MPLS_PORT:
		parse_labelled(p, &key->tunnel, &key->tunnel.mpls_over_udp, KEY_MPLS_OVER_UDP);
		return TUNNEL_MPLS_OVER_UDP;
	default:
		return TUNNEL_NONE;
	}
}

/* is_tunnel() knows the same ones. */
static enum tunnel_kind parse_tunnel(struct parser *p, struct flow_key *key)
{
	switch (key->outer.protocol) {
	case IPPROTO_UDP:
		return parse_udp_tunnel(p, key);
	case IPPROTO_GRE:
		parse_gre(p, &key->tunnel);
		return TUNNEL_GRE;
	case IPPROTO_IPIP:
		parse_network(p, ETH_P_IP);
		return TUNNEL_IP;
	case IPPROTO_IPV6:
		parse_network(p, ETH_P_IPV6);
		return TUNNEL_IP;
	default:
		return TUNNEL_NONE;
	}
}

/* Block by block, since compilers clear this much with a string instruction that starts slowly. */
static void clear_key(struct flow_key *key)
{
#pragma GCC unroll 16
	for (unsigned int block = 0; block < KEY_BLOCKS; block++)
		key->blocks[block] = (struct key_block){ 0 };
}

/* A frame that was this short on the wire, or whose IP length says so, has lost nothing. */
static bool is_cut(const struct parser *p, const struct frame *frame)
{
	return p->ran_out && p->end == frame->captured && frame->captured < frame->length;
}

bool parse_outer(const struct frame *frame, struct flow_key *key)
{
	struct layer_layout layout;

	clear_key(key);

	struct parser p = parse_outer_layer(frame, key, &layout);

	return is_cut(&p, frame);
}

bool parse_frame(const struct frame *frame, struct flow_key *key, struct frame_layout *layout)
{
	clear_key(key);
	*layout = (struct frame_layout){ 0 };

	struct parser p = parse_outer_layer(frame, key, &layout->outer);

	if (!layout->outer.l4_offset)
		return is_cut(&p, frame);
	p.layer = &key->inner;
	p.layout = &layout->inner;
	layout->tunnel = parse_tunnel(&p, key);
	return is_cut(&p, frame);
}
