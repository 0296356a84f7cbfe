#include "support/packets.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <string.h>

const uint8_t multicast_mac[6] = { 0x01, 0x00, 0x5e, 0x01, 0x02, 0x03 };
const uint8_t broadcast_mac[6] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

static void put(struct packet *packet, uint32_t value, unsigned int size)
{
	while (size--)
		packet->bytes[packet->length++] = value >> 8 * size;
}

static void put_bytes(struct packet *packet, const void *bytes, uint32_t size)
{
	if (bytes)
		memcpy(packet->bytes + packet->length, bytes, size);
	packet->length += size;
}

static void put_address(struct packet *packet, bool ipv6, const char *text)
{
	inet_pton(ipv6 ? AF_INET6 : AF_INET, text, packet->bytes + packet->length);
	packet->length += ipv6 ? 16 : 4;
}

/* Of the bytes from `start` to the end so far. */
static void put_checksum(struct packet *packet, uint32_t field, uint32_t start, uint32_t sum)
{
	for (uint32_t i = start; i < packet->length; i++)
		sum += (i - start) % 2 ? packet->bytes[i] : packet->bytes[i] << 8;
	sum = 0xffff - sum % 0xffff;
	packet->bytes[field] = sum >> 8;
	packet->bytes[field + 1] = sum;
}

/* Gives the offset of the addresses. */
static uint32_t put_ip(struct packet *packet, const struct headers *headers, uint32_t size)
{
	bool ipv6 = headers->src && strchr(headers->src, ':');
	uint32_t start, addresses;

	put(packet, ipv6 ? ETH_P_IPV6 : ETH_P_IP, 2);
	start = packet->length;
	if (ipv6) {
		put(packet, 6u << 28 | headers->tos << 20 | headers->flow_label, 4);
		put(packet, size << 16 | headers->protocol << 8 | 64, 4);
	} else {
		put(packet, 0x45u << 24 | headers->tos << 16 | (20 + size), 4);
		put(packet, headers->more_fragments ? 0x2000 : 0, 4);
		put(packet, 64u << 24 | headers->protocol << 16, 4);
	}
	addresses = packet->length;
	put_address(packet, ipv6, headers->src ? headers->src : "192.0.2.1");
	put_address(packet, ipv6, headers->dst ? headers->dst : "192.0.2.2");
	if (!ipv6)
		put_checksum(packet, start + 10, start, 0);
	return addresses;
}

struct packet make_packet(struct headers headers)
{
	static const uint8_t unknown[] = { 2, 0, 0, 0, 0, 2 }, source[] = { 2, 0, 0, 0, 0, 1 };
	bool tcp = headers.protocol == IPPROTO_TCP;
	bool udp = headers.protocol == IPPROTO_UDP || !headers.protocol;
	uint32_t size = (tcp ? 20 : udp ? 8 : 0) + headers.payload_size, addresses, start;
	struct packet packet = { 0 };

	if (udp)
		headers.protocol = IPPROTO_UDP;
	put_bytes(&packet, headers.dst_mac ? headers.dst_mac : unknown, ETH_ALEN);
	put_bytes(&packet, source, ETH_ALEN);
	if (headers.vlan)
		put(&packet, (uint32_t)ETH_P_8021Q << 16 | headers.vlan, 4);
	addresses = put_ip(&packet, &headers, size);
	start = packet.length;
	if (tcp || udp)
		put(&packet, (uint32_t)headers.src_port << 16 | headers.dst_port, 4);
	if (udp)
		put(&packet, size << 16, 4);
	if (tcp)
		put_bytes(&packet, (uint8_t[16]){ [8] = 5 << 4 }, 16);
	put_bytes(&packet, headers.payload, headers.payload_size);
	if (tcp || udp)
		put_checksum(&packet, start + (tcp ? 16 : 6), addresses, headers.protocol + size);
	return packet;
}
