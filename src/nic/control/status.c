#include "nic/control/status.h"

#include "nic/fabric/layout.h"
#include "nic/util/clock.h"
#include "nic/util/futex.h"

/* For all processes together. One that is seen to be stopped is not waited for. */
#define LONGEST_WAIT SECOND
#define CHECK_INTERVAL (10 * MILLISECOND)
/* A tracer stops a process all the time, but only a debugger for long. */
#define CHECKS_UNDER_TRACER 10

static bool is_asked(const struct process_record *process, enum resource_type type)
{
	return process->resources[type] && process_is_alive(process);
}

static bool is_stopped(const struct process_record *process, unsigned int checks)
{
	char state = proc_state(identity_pid(&process->identity));

	return state == 'T' || (state == 't' && checks >= CHECKS_UNDER_TRACER);
}

static void await_answer(struct process_record *process, enum resource_type type, uint32_t request,
			 uint64_t deadline)
{
	for (unsigned int checks = 0;; checks++) {
		uint32_t answered = process->status_request;

		if (is_since(answered, request) || !is_asked(process, type) ||
		    now_ns() >= deadline || is_stopped(process, checks))
			return;
		futex_wait(&process->status_request, answered, CHECK_INTERVAL);
	}
}

uint32_t ask_for_status(enum resource_type type)
{
	uint32_t request = ++fabric->status_requests;
	uint64_t deadline = now_ns() + LONGEST_WAIT;
	struct process_record *process;

	for (process = process_next(NULL); process; process = process_next(process)) {
		if (is_asked(process, type))
			process_wake(process, true);
	}
	for (process = process_next(NULL); process; process = process_next(process))
		await_answer(process, type, request, deadline);
	return request;
}
