/* The lists of rules: a few services, exact flows, a made-up access list, or ClassBench's. */
#include "workload.h"

#include <err.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <zlib.h>

#define MAX_BOXES (1U << 20)
#define ROCE_PORT 4791

static const struct box everything = {
	.spans = { { 0, UINT32_MAX },
		   { 0, UINT32_MAX },
		   { 0, UINT16_MAX },
		   { 0, UINT16_MAX },
		   { 0, UINT8_MAX } },
};

uint32_t random_between(uint32_t first, uint32_t last)
{
	static unsigned short state[3] = { 1, 2, 3 };

	return first + (((uint64_t)last - first + 1) * (uint32_t)jrand48(state) >> 32);
}

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

static struct box *add_box(struct workload *workload)
{
	if (workload->count == MAX_BOXES)
		errx(EXIT_FAILURE, "more than %u rules", MAX_BOXES);
	workload->boxes[workload->count] = everything;
	return &workload->boxes[workload->count++];
}

static void set_span(struct box *box, enum dimension dimension, uint32_t first, uint32_t last)
{
	box->spans[dimension].first = first;
	box->spans[dimension].last = last;
}

static void set_value(struct box *box, enum dimension dimension, uint32_t value)
{
	set_span(box, dimension, value, value);
}

static void set_prefix(struct box *box, enum dimension dimension, uint32_t address,
		       unsigned int length)
{
	uint32_t host = (uint64_t)UINT32_MAX >> length;

	set_span(box, dimension, address & ~host, address | host);
}

static void make_services(struct workload *workload)
{
	static const struct {
		const char *name;
		uint8_t protocol;
		uint16_t first_port, last_port, frame_size;
	} services[] = {
		{ "roce", IPPROTO_UDP, ROCE_PORT, ROCE_PORT, 1082 },
		{ "https", IPPROTO_TCP, 443, 443, 583 },
		{ "dns", IPPROTO_UDP, 53, 53, 86 },
		{ "apps", IPPROTO_TCP, 8000, 8999, 214 },
		{ "icmp", IPPROTO_ICMP, 0, UINT16_MAX, 98 },
	};

	for (size_t i = 0; i < sizeof(services) / sizeof(services[0]); i++) {
		struct box *box = add_box(workload);

		box->name = services[i].name;
		box->frame_size = services[i].frame_size;
		set_value(box, PROTOCOL, services[i].protocol);
		set_span(box, DST_PORT, services[i].first_port, services[i].last_port);
	}
}

/* An odd factor scatters the sources and keeps them distinct. Half of the flows are RoCE. */
static void make_exact(struct workload *workload, unsigned int count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct box *box = add_box(workload);

		set_value(box, SRC_IP, (i + 1) * 0x9e3779b1);
		set_value(box, DST_IP, random_between(0, UINT32_MAX));
		set_value(box, SRC_PORT, random_between(1024, UINT16_MAX));
		set_value(box, DST_PORT, i % 2 ? random_between(1, 1023) : ROCE_PORT);
		set_value(box, PROTOCOL, IPPROTO_UDP);
	}
	workload->is_disjoint = true;
}

static void make_access_list(struct workload *workload, unsigned int count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct box *box = add_box(workload);
		uint32_t port = random_between(1, 2000), kind = random_between(0, 9);

		for (enum dimension address = SRC_IP; address <= DST_IP; address++)
			set_prefix(box, address, random_between(0x0a000000, 0x0a00ffff),
				   random_between(0, 19) ? random_between(20, 32) : 0);
		if (kind == 0)
			continue;
		set_value(box, PROTOCOL, kind % 2 ? IPPROTO_TCP : IPPROTO_UDP);
		if (kind > 2)
			set_span(box, DST_PORT, port,
				 port + (kind > 7 ? random_between(1, 300) : 0));
	}
}

static void read_classbench_line(struct box *box, const char *line)
{
	unsigned int lengths[2], ports[4], protocol, protocol_mask;
	uint8_t a[4], b[4];

	if (sscanf(line, "@%hhu.%hhu.%hhu.%hhu/%u %hhu.%hhu.%hhu.%hhu/%u %u : %u %u : %u %x/%x", a,
		   a + 1, a + 2, a + 3, lengths, b, b + 1, b + 2, b + 3, lengths + 1, ports,
		   ports + 1, ports + 2, ports + 3, &protocol, &protocol_mask) != 16 ||
	    lengths[0] > 32 || lengths[1] > 32 || ports[0] > ports[1] || ports[2] > ports[3])
		errx(EXIT_FAILURE, "not a ClassBench rule: %s", line);
	set_prefix(box, SRC_IP, (uint32_t)a[0] << 24 | a[1] << 16 | a[2] << 8 | a[3], lengths[0]);
	set_prefix(box, DST_IP, (uint32_t)b[0] << 24 | b[1] << 16 | b[2] << 8 | b[3], lengths[1]);
	if (!protocol_mask)
		return;
	set_value(box, PROTOCOL, protocol);
	if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP) {
		set_span(box, SRC_PORT, ports[0], ports[1]);
		set_span(box, DST_PORT, ports[2], ports[3]);
	}
}

static void read_classbench(struct workload *workload, const char *path)
{
	gzFile file = gzopen(path, "r");
	char line[256];

	if (!file)
		err(EXIT_FAILURE, "%s", path);
	while (gzgets(file, line, sizeof(line)))
		read_classbench_line(add_box(workload), line);
	if (gzclose(file) != Z_OK)
		errx(EXIT_FAILURE, "%s is damaged", path);
}

struct workload workload_make(const char *description)
{
	struct workload workload = { .boxes = allocate(MAX_BOXES, sizeof(struct box)) };
	unsigned int count;

	if (strcmp(description, "services") == 0)
		make_services(&workload);
	else if (sscanf(description, "exact:%u", &count) == 1)
		make_exact(&workload, count);
	else if (sscanf(description, "acl:%u", &count) == 1)
		make_access_list(&workload, count);
	else
		read_classbench(&workload, description);
	if (!workload.count)
		errx(EXIT_FAILURE, "%s has no rules", description);
	return workload;
}
