/* Writes a capture, rules for it and their true counts, for the demo, the tests and the benchmark.
 */
#include <err.h>
#include <inttypes.h>
#include <net/ethernet.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload.h"

#define SMALLEST_FRAME 64
#define POINTS 65536 /* distinct headers, where rules are not exact */
#define MICROSECONDS 1000000

static const char usage[] =
	"Usage: make-capture WORKLOAD PACKETS PREFIX\n"
	"Writes PREFIX.pcap, with packets spread evenly and at random over the rules in\n"
	"PREFIX.rules, and PREFIX.counts, with each rule's 'packets,bytes' for --first-match.\n"
	"WORKLOAD is services, exact:N, acl:N or a ClassBench file.\n";

struct point {
	uint32_t values[DIMENSIONS];
	uint32_t frame_size;
	uint64_t packets;
};

struct headers {
	struct ether_header ether;
	struct iphdr ip;
	union {
		struct tcphdr tcp;
		struct udphdr udp;
	};
} __attribute__((packed));

static FILE *create(const char *prefix, const char *suffix)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s.%s", prefix, suffix);

	FILE *file = fopen(path, "w");

	if (!file)
		err(EXIT_FAILURE, "%s", path);
	return file;
}

static void finish(FILE *file)
{
	if (ferror(file) || fclose(file))
		err(EXIT_FAILURE, "cannot write");
}

static void write_rule(FILE *file, const struct box *box)
{
	static const char *const fields[] = { "src-ip", "dst-ip", "src-port", "dst-port" };
	uint32_t protocol = box->spans[PROTOCOL].first;

	if (box->name)
		fprintf(file, "%s: ", box->name);
	if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP)
		fputs(protocol == IPPROTO_TCP ? "tcp4" : "udp4", file);
	else if (protocol == box->spans[PROTOCOL].last)
		fprintf(file, "ip4 l4proto %u", protocol);
	else
		fputs("ip4", file);
	for (enum dimension i = SRC_IP; i <= DST_PORT; i++) {
		uint32_t first = box->spans[i].first, width = box->spans[i].last - first;

		if (i <= DST_IP && width < UINT32_MAX)
			fprintf(file, " %s %u.%u.%u.%u/%d", fields[i], first >> 24,
				first >> 16 & 0xff, first >> 8 & 0xff, first & 0xff,
				32 - __builtin_popcount(width));
		else if (i > DST_IP && !width)
			fprintf(file, " %s %u", fields[i], first);
		else if (i > DST_IP && width < UINT16_MAX)
			fprintf(file, " %s %u-%u", fields[i], first, first + width);
	}
	fputc('\n', file);
}

static uint16_t ip_checksum(struct iphdr ip)
{
	uint16_t words[sizeof(ip) / 2];
	uint32_t sum = 0;

	memcpy(words, &ip, sizeof(ip));
	for (size_t i = 0; i < sizeof(ip) / 2; i++)
		sum += words[i];
	sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t) ~(sum + (sum >> 16));
}

static void write_frame(FILE *file, const struct point *point, uint64_t number)
{
	static const uint8_t payload[ETHER_MAX_LEN];
	uint32_t size = point->frame_size;
	uint32_t record[] = { 1700000000 + number / MICROSECONDS, number % MICROSECONDS, size,
			      size };
	struct headers headers = {
		.ether = { { 2, 0, 0, 0, 0xaa, 2 }, { 2, 0, 0, 0, 0xaa, 1 }, htons(ETHERTYPE_IP) },
		.ip = { .version = 4,
			.ihl = 5,
			.tot_len = htons(size - sizeof(headers.ether)),
			.ttl = 64,
			.protocol = point->values[PROTOCOL],
			.saddr = htonl(point->values[SRC_IP]),
			.daddr = htonl(point->values[DST_IP]) },
		.tcp = { .source = htons(point->values[SRC_PORT]),
			 .dest = htons(point->values[DST_PORT]),
			 .doff = 5,
			 .ack = 1 },
	};

	headers.ip.check = ip_checksum(headers.ip);
	if (headers.ip.protocol == IPPROTO_UDP)
		headers.udp.len = htons(size - offsetof(struct headers, udp));
	fwrite_unlocked(record, sizeof(record), 1, file);
	fwrite_unlocked(&headers, sizeof(headers), 1, file);
	fwrite_unlocked(payload, size - sizeof(headers), 1, file);
}

static void write_capture(FILE *file, struct point *points, size_t count, uint64_t packets)
{
	const struct {
		uint32_t magic;
		uint16_t version[2];
		uint32_t unused[2], snap_length, link;
	} header = { 0xa1b2c3d4, { 2, 4 }, { 0 }, UINT16_MAX, 1 };

	fwrite(&header, sizeof(header), 1, file);
	for (uint64_t number = 0; number < packets; number++) {
		struct point *point = &points[random_between(0, count - 1)];

		write_frame(file, point, number);
		point->packets++;
	}
	finish(file);
}

static bool holds(const struct box *box, const struct point *point)
{
	for (enum dimension i = 0; i < DIMENSIONS; i++)
		if (point->values[i] < box->spans[i].first || point->values[i] > box->spans[i].last)
			return false;
	return true;
}

/* A plain search, which shares nothing with the classifier that it checks. */
static void write_counts(FILE *file, const struct workload *workload, const struct point *points,
			 size_t count)
{
	struct {
		uint64_t packets, bytes;
	} *sums = allocate(workload->count, sizeof(*sums));

	for (size_t i = 0; i < count; i++) {
		size_t rule = workload->is_disjoint ? i % workload->count : 0;

		if (!points[i].packets)
			continue;
		while (!holds(&workload->boxes[rule], &points[i]))
			rule++;
		sums[rule].packets += points[i].packets;
		sums[rule].bytes += points[i].packets * points[i].frame_size;
	}
	for (size_t rule = 0; rule < workload->count; rule++)
		fprintf(file, "%" PRIu64 ",%" PRIu64 "\n", sums[rule].packets, sums[rule].bytes);
	finish(file);
	free(sums);
}

int main(int argc, char **argv)
{
	char *end = NULL;
	uint64_t packets = argc == 4 ? strtoull(argv[2], &end, 10) : 0;

	if (!end || *end || argv[2][0] == '-') {
		fputs(usage, stderr);
		return 2;
	}

	struct workload workload = workload_make(argv[1]);
	size_t count = workload.count * (workload.is_disjoint ? 1 : POINTS / workload.count + 1);
	struct point *points = allocate(count, sizeof(*points));
	FILE *rules = create(argv[3], "rules");

	for (size_t i = 0; i < workload.count; i++)
		write_rule(rules, &workload.boxes[i]);
	finish(rules);
	for (size_t i = 0; i < count; i++) {
		const struct box *box = &workload.boxes[i % workload.count];

		for (enum dimension j = 0; j < DIMENSIONS; j++)
			points[i].values[j] =
				random_between(box->spans[j].first, box->spans[j].last);
		points[i].frame_size = box->frame_size ? box->frame_size : SMALLEST_FRAME;
	}
	write_capture(create(argv[3], "pcap"), points, count, packets);
	write_counts(create(argv[3], "counts"), &workload, points, count);
	free(points);
	free(workload.boxes);
	return EXIT_SUCCESS;
}
