/* Chooses the axis that a node cuts, and where, on a sample of its rules. */
#include <assert.h>

#include "nic/engine/classify/rangetree/space.h"

#define SAMPLE_BASE 48
#define SAMPLE_MAX 512
#define SAMPLE_FRACTION 8
#define PAIR_ROUNDS 3

struct sample {
	const struct extent *boxes[SAMPLE_MAX];
	unsigned int count;
};

/* A range in which no box starts or ends. */
struct segment {
	int32_t last;
	uint16_t starting; /* boxes that start with it */
	uint16_t load;	   /* boxes over it */
};

/*
 * The best axis is that on which most pairs of boxes lie apart, and most boxes end inside the cell.
 * Returns false if none can be cut.
 */
static bool choose_axis(const struct space *space, const struct sample *sample,
			const struct cell *cell, unsigned int *axis)
{
	unsigned int count = sample->count, rounds = MIN(count / 2, PAIR_ROUNDS);
	int best = 0;

	for (unsigned int q = 0; q < space->quads; q++) {
		quad apart = { 0 }, partial = { 0 };

		for (unsigned int i = 0; i < count; i++)
			partial -= extent_exceeds(cell->extents[q], sample->boxes[i][q]);
		for (unsigned int round = 0; round < rounds; round++) {
			unsigned int j = count / 2 * (round + 1) / rounds;

			for (unsigned int i = 0; i < count; i++, j = j + 1 < count ? j + 1 : 0) {
				struct extent a = sample->boxes[i][q], b = sample->boxes[j][q];

				apart -= (a.low > b.high) | (b.low > a.high);
			}
		}
		for (unsigned int lane = 0; lane < QUAD; lane++) {
			int worth = apart[lane] + partial[lane];

			if (worth > best) {
				best = worth;
				*axis = q * QUAD + lane;
			}
		}
	}
	return best > 0;
}

/* A merge sort that does not branch on the values. Returns whichever array ends up sorted. */
static int32_t *sort_values(int32_t *from, int32_t *to, unsigned int count)
{
	for (unsigned int run = 1; run < count; run *= 2) {
		for (unsigned int start = 0; start < count; start += 2 * run) {
			unsigned int middle = MIN(start + run, count),
				     end = MIN(middle + run, count);
			unsigned int left = start, right = middle;

			for (unsigned int i = start; i < end; i++) {
				int64_t a = left < middle ? from[left] : INT64_MAX;
				int64_t b = right < end ? from[right] : INT64_MAX;

				to[i] = (int32_t)MIN(a, b);
				left += a <= b;
				right += a > b;
			}
		}

		int32_t *sorted = to;

		to = from;
		from = sorted;
	}
	return from;
}

static unsigned int find_segments(const struct sample *sample, unsigned int axis, int32_t low,
				  int32_t high, struct segment *segments)
{
	/* For each box that does so inside the cell, the value before it starts and its last. */
	int32_t values[4][SAMPLE_MAX + 1];
	unsigned int start_count = 0, end_count = 0, count = 0;

	for (unsigned int i = 0; i < sample->count; i++) {
		int32_t from = box_low(sample->boxes[i], axis),
			to = box_high(sample->boxes[i], axis);

		values[0][start_count] = (int32_t)((uint32_t)from - 1);
		start_count += from > low;
		values[2][end_count] = to;
		end_count += to < high;
	}

	int32_t *starts = sort_values(values[0], values[1], start_count);
	int32_t *ends = sort_values(values[2], values[3], end_count);
	unsigned int load = sample->count - start_count, starting = load;

	starts[start_count] = ends[end_count] = high;
	for (;;) {
		int32_t last = MIN(*starts, *ends);

		segments[count++] = (struct segment){ last, starting, load };
		if (last == high)
			return count;
		for (starting = 0; *starts == last; starts++)
			starting++;
		for (load += starting; *ends == last; ends++)
			load--;
	}
}

/* Joins segments into ranges of up to `limit` boxes. Returns false if that makes too many. */
static bool join_segments(const struct segment *segments, unsigned int count, unsigned int limit,
			  struct split *split)
{
	unsigned int load = segments[0].load;

	split->count = 0;
	for (unsigned int i = 1; i < count; i++) {
		load += segments[i].starting;
		if (load <= limit)
			continue;
		if (split->count == FANOUT - 1)
			return false;
		split->last[split->count++] = segments[i - 1].last;
		load = segments[i].load;
	}
	split->last[split->count++] = segments[count - 1].last;
	return true;
}

bool choose_split(const struct space *space, struct rule_list list, const struct cell *cell,
		  struct split *split)
{
	struct segment segments[2 * SAMPLE_MAX + 1];
	struct sample sample;

	assert(list.count > 0);
	sample.count = MIN(list.count, MIN(SAMPLE_BASE + list.count / SAMPLE_FRACTION, SAMPLE_MAX));
	for (unsigned int i = 0; i < sample.count; i++)
		sample.boxes[i] =
			space_box(space, list.items[sample_index(i, sample.count, list.count)]);
	if (!choose_axis(space, &sample, cell, &split->axis))
		return false;

	unsigned int count =
		find_segments(&sample, split->axis, box_low(cell->extents, split->axis),
			      box_high(cell->extents, split->axis), segments);
	/* Ranges lighter than a leaf would gain nothing. */
	unsigned int limit = GROUP_SIZE * sample.count / list.count;

	while (!join_segments(segments, count, limit, split))
		limit += 1 + limit / 8;
	if (split->count == 1) {
		/* Every box reaches nearly everywhere: halving at least makes progress. */
		split->last[1] = split->last[0];
		split->last[0] = segments[(count - 1) / 2].last;
		split->count = 2;
	}
	return true;
}
