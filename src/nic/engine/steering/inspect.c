#include "nic/engine/steering/inspect.h"

#include "nic/engine/classify/wire.h"
#include "nic/engine/steering/checksum.h"

static void describe_layer(const struct frame *frame, const struct key_layer *layer,
			   const struct layer_layout *layout, struct frame_report *report)
{
	report->ipv4 = layer->present & KEY_IPV4;
	report->ipv6 = layer->present & KEY_IPV6;
	report->fragment = layout->fragment;
	report->protocol = layer->present & KEY_DST_PORT && !layout->fragment ? layer->protocol : 0;
	report->l3_ok = checksum_l3_is_valid(frame, layer, layout);
	report->l4_ok = checksum_l4_is_valid(frame, layer, layout);
}

static NOINLINE void inspect_any(const struct frame *frame, bool sees_tunnels,
				 const struct hash_qp *hashing, struct frame_report *report)
{
	struct frame_layout layout;
	struct flow_key key;

	parse_frame(frame, &key, &layout);
	if (hashing && hashing->fields & IBV_RX_HASH_INNER)
		hash_qp_hash(hashing, &key.inner, layout.inner.fragment, report);
	else if (hashing)
		hash_qp_hash(hashing, &key.outer, layout.outer.fragment, report);

	report->tunneled = sees_tunnels && key.inner.present & (KEY_IPV4 | KEY_IPV6);
	if (!report->tunneled) {
		describe_layer(frame, &key.outer, &layout.outer, report);
		return;
	}
	describe_layer(frame, &key.inner, &layout.inner, report);
	report->outer_ipv6 = key.outer.present & KEY_IPV6;
	report->l3_ok &= checksum_l3_is_valid(frame, &key.outer, &layout.outer);
}

/* TCP or UDP in a whole IPv4 packet, with no tag and no options: most traffic. */
static bool is_plain(const struct frame *frame)
{
	const uint8_t *ip = frame->data + ETH_HLEN;

	return frame->length >= ETH_HLEN + IP4_SIZE + PORTS_SIZE && is_plain_ip4(ip) &&
	       !(read_be16(ip + IP4_FRAGMENT_AT) & IP4_MORE_FRAGMENTS) &&
	       (ip[IP4_PROTOCOL_AT] == IPPROTO_TCP || ip[IP4_PROTOCOL_AT] == IPPROTO_UDP);
}

static NOINLINE void hash_plain(const uint8_t *ip, const struct hash_qp *hashing,
				struct frame_report *report)
{
	struct key_layer layer = { .present = KEY_IPV4 | KEY_DST_PORT,
				   .protocol = ip[IP4_PROTOCOL_AT] };

	memcpy(&layer.src_ip4, ip + IP4_SRC_AT, sizeof(layer.src_ip4));
	memcpy(&layer.dst_ip4, ip + IP4_DST_AT, sizeof(layer.dst_ip4));
	memcpy(&layer.src_port, ip + IP4_SIZE, sizeof(layer.src_port));
	memcpy(&layer.dst_port, ip + IP4_SIZE + sizeof(layer.src_port), sizeof(layer.dst_port));
	hash_qp_hash(hashing, &layer, false, report);
}

void inspect_frame(const struct frame *frame, bool sees_tunnels, const struct hash_qp *hashing,
		   struct frame_report *report)
{
	uint64_t hashed = hashing ? hashing->fields : 0;
	const uint8_t *ip = frame->data + ETH_HLEN;

	if (unlikely(sees_tunnels || hashed & IBV_RX_HASH_INNER || !is_plain(frame))) {
		inspect_any(frame, sees_tunnels, hashing, report);
		return;
	}
	report->ipv4 = true;
	report->protocol = ip[IP4_PROTOCOL_AT];
	checksum_check_plain(frame, &report->l3_ok, &report->l4_ok);
	if (hashed)
		hash_plain(ip, hashing, report);
}
