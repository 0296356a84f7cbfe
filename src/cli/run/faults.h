/* The faults that --fault gives a run. */
#pragma once

#include "cli/fault/words.h"

/* Starts out zeroed. */
struct run_faults {
	size_t count;
	struct run_fault {
		const char *text;
		char words[FAULT_TEXT_SIZE];
		struct fault_request request;
	} entries[MAX_FAULTS];
};

/* These return an exit status. Parsing disturbs getopt(), so it follows the run's own options. */
int run_faults_add(struct run_faults *faults, const char *text);
int run_faults_parse(struct run_faults *faults);
int run_faults_set(const struct run_faults *faults, uint32_t run);

/* Warns of those that never fired. */
void run_faults_review(uint32_t run);
