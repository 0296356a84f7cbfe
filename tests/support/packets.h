/* Builds frames with correct lengths and checksums. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "nic/frame.h"

#define MAX_PACKET 256

/* Where things are in an untagged IPv4 frame. */
#define IP_CHECKSUM_AT 24
#define UDP_CHECKSUM_AT 40
#define TCP_CHECKSUM_AT 50

struct packet {
	uint8_t bytes[MAX_PACKET];
	uint32_t length;
};

/* Numbers are in host order. */
struct headers {
	const uint8_t *dst_mac; /* NULL: a unicast address that no device has */
	uint16_t vlan;		/* 0: untagged */
	const char *src, *dst;	/* IPv4 or IPv6; NULL: 192.0.2.1 and 192.0.2.2 */
	uint8_t tos;
	uint32_t flow_label;
	bool more_fragments;
	uint8_t protocol; /* 0: UDP */
	uint16_t src_port, dst_port;
	const void *payload; /* NULL: zeroes */
	uint32_t payload_size;
};

extern const uint8_t multicast_mac[6], broadcast_mac[6];

struct packet make_packet(struct headers headers);

static inline struct packet udp_to(uint16_t port)
{
	return make_packet((struct headers){ .dst_port = port, .payload_size = 22 });
}

#define UDP_TO_SIZE 64

static inline struct frame frame_of(const struct packet *packet)
{
	return (struct frame){ packet->bytes, packet->length, packet->length, FRAME_LINK_ETHERNET };
}
