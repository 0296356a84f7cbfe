/* `rtally count -d`: whatever a verbs device receives. */
#include <errno.h>

#include <infiniband/verbs.h>

#include "cli/command.h"
#include "cli/count/job.h"
#include "cli/fabric.h"
#include "cli/interrupt.h"
#include "cli/message.h"

static bool has_devices(void)
{
	int count = 0;
	struct ibv_device **list = ibv_get_device_list(&count);

	if (list)
		ibv_free_device_list(list);
	return count > 0;
}

static int check_port(const struct count_job *job)
{
	struct ibv_port_attr port;

	if (ibv_query_port(job->device, job->port, &port))
		return fail("%s has no port %u", job->inputs[0], job->port);
	if (port.link_layer != IBV_LINK_LAYER_ETHERNET)
		return fail("port %u of %s is not Ethernet, which flow rules need", job->port,
			    job->inputs[0]);
	return EXIT_SUCCESS;
}

static int open_device(struct count_job *job)
{
	if (join_named_fabric() != EXIT_SUCCESS)
		return EXIT_FAILURE;

	int err = rtally_device_open(job->inputs[0], &job->device);

	if (err == ENODEV && !has_devices())
		return fail_no_device();
	if (err)
		return fail("%s", rtally_error());
	return check_port(job);
}

static int wait_for_frames(struct count_job *job, uint64_t deadline)
{
	(void)job;
	sleep_until(deadline);
	return EXIT_SUCCESS;
}

const struct count_source count_device = {
	.option = "-d",
	.is_live = true,
	.open = open_device,
	.feed = wait_for_frames,
};
