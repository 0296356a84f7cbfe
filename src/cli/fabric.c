/* Which devices a command sees. */
#include "cli/fabric.h"

#include <errno.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/message.h"
#include "cli/options.h"

/* A command that only reads needs a moment to end by itself. */
#define GRACE NANOSECONDS_PER_SECOND

/* The wait may be inside a verb, which no signal ends. So this thread ends the process. */
static void on_stall(const char *message)
{
	static uint64_t last_told, give_up_at;
	uint64_t now = monotonic_time();

	if (now - last_told > NANOSECONDS_PER_SECOND)
		warning("%s", message);
	last_told = now;
	if (interrupted() && !give_up_at)
		give_up_at = now + GRACE;
	if (give_up_at && now >= give_up_at)
		_exit(fail("interrupted while waiting for a stopped process"));
}

int open_fabric(struct nic_settings settings)
{
	int error;

	settings.folder = fabric_option;
	settings.on_stall = on_stall;
	error = nic_open(&settings);
	if (error == EINVAL)
		return usage_error("%s", nic_error());
	return error ? fail("%s", nic_error()) : EXIT_SUCCESS;
}

static bool fabric_is_named(void)
{
	const char *inherited = getenv("RTALLY_FABRIC");

	return fabric_option || (inherited && inherited[0]);
}

int join_named_fabric(void)
{
	return fabric_is_named() ? open_fabric((struct nic_settings){ .owns_nothing = true })
				 : EXIT_SUCCESS;
}

int join_named_fabric_quietly(void)
{
	const struct nic_settings settings = { .folder = fabric_option, .owns_nothing = true };

	return fabric_is_named() && nic_open(&settings) ? fail("%s", nic_error()) : EXIT_SUCCESS;
}

int fail_no_device(void)
{
	char folder[PATH_MAX];

	if (nic_find_node(folder))
		return fail("no RDMA device found\nA node is running; to see it, add --fabric %s",
			    folder);
	return fail("no RDMA device found\n"
		    "For a software one, use 'rtally run -- rtally %s ...', or name a running "
		    "program's fabric with --fabric DIR.",
		    current_command->name);
}
