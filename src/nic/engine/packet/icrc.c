#include "nic/engine/packet/icrc.h"

#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdatomic.h>
#include <string.h>

#include "nic/engine/packet/crc32.h"

/* Stands for InfiniBand's local route header, which RoCE does not have. */
#define LRH_SIZE 8
/* FECN, BECN and six reserved bits. */
#define BTH_VARIANT_BYTE 4

static uint32_t word_at(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return be32toh(word);
}

/* Encoding these headers and reading them back would take as long as summing a whole payload. */
static uint32_t begin_ipv4(const struct packet_path *path, const uint8_t *packet, uint32_t size)
{
	const uint32_t words[] = {
		UINT32_MAX,
		UINT32_MAX,
		0x45ff0000 | (IPV4_HEADER_SIZE + UDP_HEADER_SIZE + size),
		(uint32_t)path->ip_id << 16 | IP_DF,
		0xff00ffff | IPPROTO_UDP << 16,
		word_at(&path->source.raw[sizeof(path->source) - sizeof(struct in_addr)]),
		word_at(&path->destination.raw[sizeof(path->source) - sizeof(struct in_addr)]),
		(uint32_t)path->source_port << 16 | path->destination_port,
		(UDP_HEADER_SIZE + size) << 16 | 0xffff,
		word_at(packet),
		word_at(packet + BTH_VARIANT_BYTE) | 0xff000000,
		word_at(packet + 8),
	};

	return crc32_update_words(UINT32_MAX, words, ARRAY_SIZE(words) / 2);
}

/* The CRC up to the end of the BTH. The fields that a router may change count as all ones. */
static uint32_t begin(const struct packet_path *path, const uint8_t *packet, uint32_t size)
{
	uint8_t masked[LRH_SIZE + GRH_SIZE + UDP_HEADER_SIZE + BTH_SIZE];
	uint8_t *network = masked + LRH_SIZE, *bth = network + network_header_size(path->header);

	if (likely(path->header == NETWORK_HEADER_IPV4))
		return begin_ipv4(path, packet, size);
	memset(masked, 0xff, LRH_SIZE);
	network_encode(network, path, size);
	network[0] |= 0x0f; /* the traffic class and the flow label follow the version */
	memset(network + 1, 0xff, 3);
	network[offsetof(struct ibv_grh, hop_limit)] = 0xff;
	if (path->header != NETWORK_HEADER_GRH)
		memset(bth - UDP_HEADER_SIZE + offsetof(struct udphdr, check), 0xff, 2);
	memcpy(bth, packet, BTH_SIZE);
	bth[BTH_VARIANT_BYTE] = 0xff;

	return crc32_update(UINT32_MAX, masked, bth + BTH_SIZE - masked);
}

static uint32_t compute(const struct packet_path *path, const uint8_t *packet, uint32_t size)
{
	return ~crc32_update(begin(path, packet, size), packet + BTH_SIZE,
			     size - BTH_SIZE - ICRC_SIZE);
}

void icrc_fill(const struct packet_path *path, uint8_t *packet, uint32_t size)
{
	uint32_t icrc = htole32(compute(path, packet, size));

	memcpy(packet + size - ICRC_SIZE, &icrc, ICRC_SIZE);
}

/* A CRC is linear: a change to four bytes changes it by that, times x for each later bit. */
static uint32_t change_at_ipv4_id(uint32_t change_in_icrc, uint32_t size)
{
	static _Atomic uint32_t factors[LARGEST_PACKET / PAYLOAD_ALIGNMENT + 1];
	_Atomic uint32_t *factor = &factors[size / PAYLOAD_ALIGNMENT];
	uint32_t bytes =
		IPV4_HEADER_SIZE - offsetof(struct iphdr, id) + UDP_HEADER_SIZE + size - ICRC_SIZE;

	if (!*factor)
		*factor = crc32_power_of_x(~(8 * bytes));
	return crc32_multiply(change_in_icrc, *factor);
}

bool icrc_check(struct packet_path *path, const uint8_t *packet, uint32_t size)
{
	uint32_t icrc, change;

	if (size < BTH_SIZE + ICRC_SIZE || size > LARGEST_PACKET || size % PAYLOAD_ALIGNMENT)
		return false;
	memcpy(&icrc, packet + size - ICRC_SIZE, ICRC_SIZE);
	change = le32toh(icrc) ^ compute(path, packet, size);
	if (likely(!change) || path->header != NETWORK_HEADER_IPV4)
		return !change;
	/* The ID's two bytes come first, and so are the low half. The flags must be as assumed. */
	change = change_at_ipv4_id(change, size);
	if (change >> 16)
		return false;
	path->ip_id ^= __builtin_bswap16(change);
	return true;
}

struct icrc_run icrc_begin_run(const struct packet_path *path, const uint8_t *packet, uint32_t size)
{
	return (struct icrc_run){
		.crc = begin(path, packet, size),
		.last_word = word_at(packet + BTH_SIZE - sizeof(uint32_t)),
		.length = size - BTH_SIZE - ICRC_SIZE,
		.ip_id = path->ip_id,
		.has_ip_id = path->header == NETWORK_HEADER_IPV4,
	};
}

/* Adding 1 flips an ID's lowest bits, so it can change the CRC in only sixteen ways. */
static uint32_t change_for_next_id(uint16_t id)
{
	static _Atomic uint32_t changes[16];
	unsigned int highest = __builtin_ctz(~id | 0x8000);

	if (unlikely(!changes[highest])) {
		/* From the start of the IP header to the end of the BTH. */
		const uint32_t words[10] = { 0, (uint32_t)(id ^ (id + 1)) << 16 };

		changes[highest] = crc32_update_words(0, words, ARRAY_SIZE(words) / 2);
	}
	return changes[highest];
}

/* Adding 1 to a PSN flips only its lowest bits, so those cases are cached. Others are rare. */
static uint32_t change_for_last_word(uint32_t flipped)
{
	static _Atomic uint32_t changes[32];
	const uint32_t words[] = { 0, flipped };
	unsigned int highest;

	if (unlikely(!flipped || flipped & (flipped + 1)))
		return crc32_update_words(0, words, 1);
	highest = 31 - __builtin_clz(flipped);
	if (unlikely(!changes[highest]))
		changes[highest] = crc32_update_words(0, words, 1);
	return changes[highest];
}

uint32_t icrc_next(struct icrc_run *run, uint32_t last_word, uint8_t *to, const uint8_t *payload)
{
	uint32_t crc = run->crc ^ change_for_last_word(last_word ^ run->last_word);

	run->last_word = last_word;
	run->crc = run->has_ip_id ? crc ^ change_for_next_id(run->ip_id++) : crc;
	return htole32(~crc32_copy(crc, to, payload, run->length));
}
