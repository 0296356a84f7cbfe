/* Timings for take_median in common.sh, which finds them in files of the current folder. */
#pragma once

#include <err.h>
#include <stdio.h>

#include "support/clock.h"

/* Adds the time of one operation, in ns, to the file of that name. */
static inline void add_sample(const char *name, double seconds, size_t operations)
{
	FILE *file = fopen(name, "a");

	if (!file || fprintf(file, "%f\n", seconds * 1e9 / (double)operations) < 0 || fclose(file))
		err(1, "%s", name);
}
