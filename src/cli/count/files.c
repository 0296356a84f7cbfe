/* `rtally count -r`: frames from capture files. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "capture/capture.h"
#include "cli/command.h"
#include "cli/count/job.h"
#include "cli/interrupt.h"
#include "cli/message.h"
#include "cli/rules.h"
#include "nic/control.h"

#define PROGRESS_PERIOD (NANOSECONDS_PER_SECOND / 5)

struct progress {
	uint64_t due; /* NO_DEADLINE: stderr is no terminal */
	bool shown;
};

static void show_progress(struct progress *progress, const struct count_job *job, size_t file,
			  uint64_t position, uint64_t size)
{
	if (progress->due == NO_DEADLINE || monotonic_time() < progress->due)
		return;
	fprintf(stderr, "\r%" PRIu64 " packets", job->injected.packets);
	if (size && position <= size)
		fprintf(stderr, ", %" PRIu64 "%%", 100 * position / size);
	if (job->input_count > 1)
		fprintf(stderr, " (file %zu of %zu)", file + 1, job->input_count);
	fputs("\033[K", stderr);
	progress->due = monotonic_time() + PROGRESS_PERIOD;
	progress->shown = true;
}

static void hide_progress(struct progress *progress)
{
	if (progress->shown)
		fputs("\r\033[K", stderr);
	progress->shown = false;
}

/* A misspelt name is refused before the files in front of it are read. */
static int check_files(struct count_job *job)
{
	for (size_t i = 0; i < job->input_count; i++) {
		const char *path = job->inputs[i];

		if (strcmp(path, "-") != 0 && access(path, R_OK) != 0)
			return fail("%s: %s", path, strerror(errno));
		if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
			return usage_error("standard input is a terminal; pipe a capture into it");
	}
	return EXIT_SUCCESS;
}

static int feed_file(struct count_job *job, size_t file, struct progress *progress)
{
	struct capture *capture;
	struct capture_batch batch;
	uint64_t cut_before = nic_cut_frames();
	int err = capture_open(job->inputs[file], 0, &capture);
	int status = EXIT_SUCCESS;

	while (!err && status == EXIT_SUCCESS && !interrupted()) {
		err = capture_next(capture, &batch);
		if (err || !batch.count)
			break;
		job->has_result = true;
		status = count_inject(job, batch.frames, batch.count, batch.bytes);
		show_progress(progress, job, file, batch.position, capture_size(capture));
	}
	hide_progress(progress);
	capture_close(capture);
	warn_of_cut_frames(job->inputs[file], nic_cut_frames() - cut_before);
	/* What comes before a break is a result, even zero; a file that we cannot read has none. */
	job->has_result |= err == EBADMSG;
	return err && err != EINTR ? fail("%s", capture_error()) : status;
}

static int feed_files(struct count_job *job, uint64_t deadline)
{
	struct progress progress = {
		.due = isatty(STDERR_FILENO) ? monotonic_time() + PROGRESS_PERIOD : NO_DEADLINE,
	};
	int status = EXIT_SUCCESS;

	(void)deadline;
	for (size_t file = 0; file < job->input_count && !job->finished && !interrupted(); file++)
		if (feed_file(job, file, &progress) != EXIT_SUCCESS)
			status = EXIT_FAILURE;
	job->finished = true;
	if (interrupted())
		return fail("interrupted after %" PRIu64 " packets", job->injected.packets);
	return status;
}

const struct count_source count_files = {
	.option = "-r",
	.injects = true,
	.open = check_files,
	.feed = feed_files,
};
