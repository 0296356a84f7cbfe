#include "nic/engine/memory/host.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "nic/util/guard.h"
#include "nic/util/sys.h"

/* The kernel itself looks at this many pages at a time. */
#define RESIDENCY_BATCH 4096

static int touch_each_page(struct range range, bool write)
{
	uint64_t word;

	for (uint64_t page = range.start; page < range.end; page += getpagesize()) {
		if (write ? !guard_fetch_add(u64_to_pointer(page), 0, &word)
			  : !guard_read(&word, u64_to_pointer(page), sizeof(word)))
			return EFAULT;
	}
	return 0;
}

int host_populate(struct range range, bool write)
{
	int advice = write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

	if (!sys_madvise(u64_to_pointer(range.start), range_size(range), advice))
		return 0;
	/* Before Linux 5.14 the advice is unknown, and fails even for no pages. */
	return sys_madvise(NULL, 0, advice) ? touch_each_page(range, write) : EFAULT;
}

/* Each line of the file starts with "START-END ", in hexadecimal. */
struct maps_parser {
	uint64_t bounds[2];
	unsigned int field;
};

/* Says whether the character ended a line, and gives that line's range if so. */
static bool parse_character(struct maps_parser *parser, char character, struct range *mapping)
{
	if (character == '\n') {
		*mapping = (struct range){ parser->bounds[0], parser->bounds[1] };
		*parser = (struct maps_parser){ 0 };
		return true;
	}
	if (parser->field >= ARRAY_SIZE(parser->bounds))
		return false;
	if (character == '-' || character == ' ') {
		parser->field++;
		return false;
	}
	parser->bounds[parser->field] <<= 4;
	parser->bounds[parser->field] |=
		isdigit(character) ? character - '0' : character - 'a' + 10;
	return false;
}

static int read_mappings(int fd, struct range range, range_visitor *visit, void *argument)
{
	struct maps_parser parser = { 0 };
	struct range mapping;
	char text[2048];
	ssize_t size;

	while ((size = sys_read(fd, text, sizeof(text))) > 0) {
		for (ssize_t i = 0; i < size; i++) {
			int result;

			if (!parse_character(&parser, text[i], &mapping) ||
			    mapping.end <= range.start)
				continue;
			if (mapping.start >= range.end)
				return 0;
			result = visit(mapping, argument);
			if (result)
				return result;
		}
	}
	return size ? errno : 0;
}

int host_visit_mappings(struct range range, range_visitor *visit, void *argument)
{
	/* /proc/self shows nothing once the main thread has exited. */
	int fd = sys_open("/proc/thread-self/maps", O_RDONLY, 0), result;

	if (fd < 0)
		return errno;
	result = read_mappings(fd, range, visit, argument);
	sys_close(fd);
	return result;
}

struct residency_walk {
	struct range left; /* what has not been looked at yet */
	range_visitor *visit;
	void *argument;
};

static int visit_runs(const struct residency_walk *walk, const unsigned char *resident,
		      size_t count)
{
	uint64_t page_size = getpagesize(), base = walk->left.start;
	int result = 0;

	/* Sparse regions are mostly batches of nothing. */
	if (!resident[0] && !memcmp(resident, resident + 1, count - 1))
		return 0;
	for (size_t first = 0, end; first < count && !result; first = end + 1) {
		for (end = first; end < count && (resident[end] & 1);)
			end++;
		if (end > first)
			result = walk->visit(
				(struct range){ base + first * page_size, base + end * page_size },
				walk->argument);
	}
	return result;
}

/* Moves the walk on to `end`, or as far as the batch that has the first hole. */
static int walk_to(struct residency_walk *walk, uint64_t end)
{
	unsigned char resident[RESIDENCY_BATCH];
	uint64_t page_size = getpagesize();
	int result = 0;

	while (walk->left.start < end && !result) {
		uint64_t size = MIN(end - walk->left.start, RESIDENCY_BATCH * page_size);

		if (mincore(u64_to_pointer(walk->left.start), size, resident))
			break;
		result = visit_runs(walk, resident, size / page_size);
		walk->left.start += size;
	}
	return result;
}

static int walk_mapping(struct range mapping, void *argument)
{
	struct residency_walk *walk = argument;

	walk->left.start = MAX(walk->left.start, mapping.start);
	return walk_to(walk, MIN(mapping.end, walk->left.end));
}

int host_visit_resident(struct range range, range_visitor *visit, void *argument)
{
	struct residency_walk walk = { range, visit, argument };
	int result = walk_to(&walk, range.end);

	if (result || range_is_empty(walk.left))
		return result;
	return host_visit_mappings(walk.left, walk_mapping, &walk);
}
