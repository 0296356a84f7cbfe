#include "nic/engine/link/capture.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "nic/fabric/capture.h"
#include "nic/fabric/process.h"
#include "nic/fabric/run.h"
#include "nic/util/clock.h"
#include "nic/util/private_fd.h"
#include "nic/util/sys.h"

struct capture_sender {
	struct private_fd socket;
	uint32_t used;
	_Alignas(struct capture_entry) uint8_t datagram[CAPTURE_DATAGRAM_SIZE];
};

static void report_failure(int error)
{
	struct run_record *run;

	/* The command has stopped reading: its run is over, or it has reported a failure itself. */
	if (error == EPIPE || error == ECONNREFUSED)
		return;
	fabric_lock();
	run = run_find(this_process->capture);
	if (run)
		FABRIC_SET(run->capture_error, error);
	fabric_unlock();
}

static int connect_to_command(struct capture_sender *sender)
{
	int fd = capture_socket_connect(this_process->capture);

	return fd < 0 ? errno : private_fd_adopt(&sender->socket, fd);
}

void capture_sender_open(struct engine *engine)
{
	struct capture_sender *sender;
	int error;

	if (this_process->capture == NO_RUN)
		return;
	sender = calloc(1, sizeof(*sender));
	error = sender ? connect_to_command(sender) : ENOMEM;
	if (error) {
		report_failure(error);
		free(sender);
		return;
	}
	engine->capture = sender;
}

void capture_sender_close(struct engine *engine)
{
	if (engine->capture)
		private_fd_close(&engine->capture->socket);
	free(engine->capture);
	engine->capture = NULL;
}

void capture_sender_limit_wait(struct engine *engine)
{
	const struct timeval patience = { .tv_sec = 1 };

	if (engine->capture)
		syscall(SYS_setsockopt, engine->capture->socket.fd, SOL_SOCKET, SO_SNDTIMEO,
			&patience, sizeof(patience));
}

void capture_flush(struct engine *engine)
{
	struct capture_sender *sender = engine->capture;
	int saved_errno = errno;

	while (sender->used && sender->socket.fd >= 0 &&
	       syscall(SYS_sendto, sender->socket.fd, sender->datagram, sender->used, MSG_NOSIGNAL,
		       NULL, 0) < 0) {
		if (errno != EINTR) {
			report_failure(errno);
			private_fd_close(&sender->socket);
		}
	}
	sender->used = 0;
	errno = saved_errno;
}

void capture_add(struct engine *engine, unsigned int device, bool is_inbound, const uint8_t *frame,
		 uint32_t length)
{
	struct capture_sender *sender = engine->capture;
	struct capture_entry *entry;
	struct timespec now;

	if (sender->used + capture_entry_size(length) > sizeof(sender->datagram))
		capture_flush(engine);
	clock_gettime(CLOCK_REALTIME, &now);
	entry = (struct capture_entry *)(sender->datagram + sender->used);
	*entry = (struct capture_entry){ now.tv_sec * SECOND + now.tv_nsec, length, device,
					 is_inbound };
	memcpy(entry->frame, frame, length);
	sender->used += capture_entry_size(length);
}

void capture_sent_frames(struct engine *engine, unsigned int device, const struct frame *frames,
			 unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		capture_add(engine, device, false, frames[i].data, frames[i].length);
	capture_flush(engine);
}
