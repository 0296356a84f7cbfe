/* The parts of `rtally stat`. Functions report their failure and return an exit status. */
#pragma once

#include "cli/watch/columns.h"

struct section {
	const char *key; /* in JSON; NULL ends a list */
	unsigned int kind;
	const struct column *columns;
	bool has_counters;
	const char *if_empty; /* said in place of an empty table; NULL for nothing */
};

struct subject {
	const char *name;
	struct section sections[4];
	/* One more table lists the counters of the sections that have them, unless this is NULL. */
	const struct column *counter_columns;
};

struct stat_options {
	const struct subject *subject;
	uint32_t pid;
	uint32_t port;
	uint64_t interval;
	uint64_t count;
	bool json;
	bool explain;
	bool all;
};

int print_tables(const struct samples *samples, const struct stat_options *options);
int print_json(const struct samples *samples, const struct stat_options *options);

/* Carries out `stat qp WORD...`. */
int change_qp_sets(struct source *source, uint32_t port, int count, char **words);
