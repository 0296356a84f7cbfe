/* Which devices a command sees. */
#include "cli/fabric.h"

#include "cli/command.h"
#include "cli/message.h"
#include "cli/options.h"
#include "nic/control.h"

int join_named_fabric(void)
{
	const struct nic_settings settings = { .folder = fabric_option };
	const char *inherited = getenv("RTALLY_FABRIC");

	if (!fabric_option && !(inherited && inherited[0]))
		return EXIT_SUCCESS;
	return nic_open(&settings) ? fail("%s", nic_error()) : EXIT_SUCCESS;
}

int fail_no_device(void)
{
	return fail("no RDMA device found\n"
		    "For a software one, use 'rtally run -- rtally %s ...', or name a running "
		    "program's fabric with --fabric DIR.",
		    current_command->name);
}
