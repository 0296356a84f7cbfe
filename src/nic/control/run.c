/* The control header: runs and their totals. */
#include "nic/control.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nic/fabric/attach.h"
#include "nic/fabric/folder.h"
#include "nic/fabric/run.h"

int nic_begin_run(uint32_t *run)
{
	char number[16];
	int error = run_begin(run);

	if (error == ELOOP)
		return fabric_fail(error, "too many runs inside one another");
	if (error)
		return fabric_fail(error,
				   "the fabric %s is out of room; free some, or name another",
				   fabric_folder());
	snprintf(number, sizeof(number), "%u", *run);
	return setenv(RUN_VARIABLE, number, 1) ? fabric_fail(ENOMEM, "out of memory") : 0;
}
