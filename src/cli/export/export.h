/* The parts of `rtally export`. Functions that return int report failures and give exit statuses.
 */
#pragma once

#include "cli/export/metrics.h"
#include "cli/watch/source.h"

enum region_grouping {
	REGIONS_BY_PROCESS,
	REGIONS_BY_DEVICE,
	REGIONS_BY_REGION,
	REGIONS_NONE,
};

struct region_totals;
struct flow_tallies;

struct exporter {
	struct source source;
	size_t max_series;
	struct region_totals *regions; /* NULL: not exported */
	struct flow_tallies *flows;    /* likewise */
	uint64_t error_count;
	bool is_incomplete; /* a collector failed in the last scrape */
};

/* scrape.c: reads everything. Gives text that the caller frees, or NULL if memory ran out. */
char *scrape(struct exporter *exporter, size_t *size);

/* regions.c: sums of page counters that do not fall when a region goes. */
struct region_totals *region_totals_create(enum region_grouping grouping, size_t max_groups);
void region_totals_destroy(struct region_totals *totals);

/* Returns how many regions found no room for a group of their own. */
size_t region_totals_export(struct region_totals *totals, const struct rtally_snapshot *snapshot,
			    struct metrics *metrics);

/* flows.c: a file's rules, counted on every device that can. */
int flow_tallies_start(struct source *source, const char *rule_file, unsigned int flags,
		       struct flow_tallies **tallies);
void flow_tallies_stop(struct flow_tallies *tallies);

/* Returns how many devices could not be read. */
size_t flow_tallies_export(struct flow_tallies *tallies, struct source *source,
			   struct metrics *metrics);

/* listen.c: `address` is ADDR:PORT. */
int listen_on(const char *address, int *listener);
void announce(int listener);

/* server.c: answers until the command is interrupted. */
int serve(struct exporter *exporter, int listener);
