/* `rtally count -i`: what a Linux interface receives and sends. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/count/job.h"
#include "cli/interrupt.h"
#include "cli/live/live.h"
#include "cli/message.h"
#include "cli/rules.h"
#include "nic/control.h"

static int take_frames(void *job, const struct frame *frames, size_t count, uint64_t bytes)
{
	return count_inject(job, frames, count, bytes);
}

static int start_capture(struct count_job *job)
{
	job->has_result = true;
	return live_open(job->inputs[0], LIVE_COUNT, take_frames, job, &job->live);
}

static int feed_frames(struct count_job *job, uint64_t deadline)
{
	int status;

	do
		status = live_read(job->live, deadline);
	while (status == EXIT_SUCCESS && !interrupted() && monotonic_time() < deadline);
	return status;
}

static int stop_capture(struct count_job *job)
{
	int status = live_stop(job->live);

	warn_of_cut_frames(job->inputs[0], nic_cut_frames());
	if (live_dropped(job->live))
		return fail("the kernel dropped %" PRIu64 " frames on %s, which the counts lack",
			    live_dropped(job->live), job->inputs[0]);
	return status;
}

const struct count_source count_interface = {
	.option = "-i",
	.is_live = true,
	.injects = true,
	.start = start_capture,
	.feed = feed_frames,
	.stop = stop_capture,
};
