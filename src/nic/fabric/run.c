#include "nic/fabric/run.h"

#include <errno.h>
#include <stdlib.h>

#include "nic/fabric/fault.h"
#include "nic/fabric/member.h"

/* A member's totals fold into all its runs in one transaction, which must fit the journal. */
#define MAX_RUN_DEPTH 16

static uint32_t run_at_start = NO_RUN;

/* A program may clear its environment before it touches a device. */
__attribute__((constructor)) static void start_up(void)
{
	run_at_start = run_inherited();
}

uint32_t run_inherited(void)
{
	const char *run = getenv(RUN_VARIABLE);

	return run ? strtoul(run, NULL, 10) : run_at_start;
}

struct run_record *run_find(uint32_t id)
{
	return resource_find(RESOURCE_RUN, 0, id);
}

bool run_contains(uint32_t outer, uint32_t inner)
{
	for (struct run_record *run = run_find(inner); run; run = run_find(run->parent)) {
		if (run->resource.id == outer)
			return true;
	}
	return false;
}

static int add_run(const struct run_record *parent, uint32_t *id)
{
	struct run_record *run;

	if (parent && parent->depth == MAX_RUN_DEPTH)
		return ELOOP;
	run = resource_add(RESOURCE_RUN, 0, sizeof(*run));
	if (!run)
		return ENOSPC;
	run->parent = parent ? parent->resource.id : NO_RUN;
	run->depth = parent ? parent->depth + 1 : 1;
	*id = run->resource.id;
	return 0;
}

int run_begin(uint32_t *id)
{
	int error;

	fabric_lock();
	error = add_run(run_find(member_self->run), id);
	fabric_unlock();
	return error;
}

void run_release(struct resource *resource)
{
	faults_end_run(resource->id);
	flow_history_clear(&container_of(resource, struct run_record, resource)->flows);
}
