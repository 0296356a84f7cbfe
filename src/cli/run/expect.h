/* The conditions of --expect: COUNTER OPERATOR VALUE, where the value may be another counter. */
#pragma once

#include <stdbool.h>

#include "nic/control.h"

#define OPERAND_SIZE 64

struct expectation {
	const char *text;
	char left[OPERAND_SIZE], right[OPERAND_SIZE];
	const struct comparison *comparison;

	/* What the last check found. */
	uint64_t left_value, right_value;
	bool holds;
};

/* Both report a mistake as wrong usage, and return an exit status. */
int expectation_parse(struct expectation *expectation, const char *text);
int expectation_check(struct expectation *expectation, const struct nic_totals *totals);

/* Says why it does not hold. Returns EXIT_FAILURE. */
int expectation_fail(const struct expectation *expectation);
