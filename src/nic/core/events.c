/*
 * The program reads its events straight from a pipe, without a wrapper. So each queue keeps a list
 * of the events that it has written, and infers how many were read from the bytes left in the pipe.
 */
#include "nic/core/events.h"

#include <errno.h>
#include <limits.h>
#include <rdma/ib_user_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "nic/core/describe.h"
#include "nic/fabric/layout.h"
#include "nic/fabric/trace.h"
#include "nic/util/clock.h"
#include "nic/util/fork_guard.h"
#include "nic/util/futex.h"
#include "nic/util/list.h"
#include "nic/util/log.h"
#include "nic/util/private_fd.h"
#include "nic/util/sys.h"
#include "nic/util/thread.h"

#define FIRST_CAPACITY 64
#define BACKLOG_RETRY (10 * MILLISECOND)

struct event {
	struct event_source *source; /* NULL for an event of the port or the device */
	enum ibv_event_type type;
};

struct event_queue {
	struct list node;
	enum event_queue_kind kind;
	unsigned int device;
	unsigned int references;

	/* Open for reading too: so writing never raises SIGPIPE, and events can be taken back. */
	struct private_fd pipe;
	int program_fd;
	ino_t inode;

	/* Oldest first. The first `written` have gone into the pipe; the rest found it full. */
	struct event *events;
	size_t written, count, capacity;
};

static void (*link_changed)(const struct fabric_device *device);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list queues = LIST_EMPTY_AT(queues);
static bool backlog_thread_runs;
static _Atomic uint32_t has_backlog; /* a futex word, changed under the lock */

static size_t event_size(const struct event_queue *queue)
{
	return queue->kind == EVENT_QUEUE_ASYNC ? sizeof(struct ib_uverbs_async_event_desc)
						: sizeof(struct ib_uverbs_comp_event_desc);
}

static ino_t inode_of(int fd)
{
	struct stat status;

	return syscall(SYS_fstat, fd, &status) ? 0 : status.st_ino;
}

/* Reopening through /proc gives our end an O_NONBLOCK that the program's does not share. */
static int open_pipe(struct event_queue *queue, int *fd)
{
	char path[48];
	int ends[2], own, error;

	if (pipe2(ends, O_CLOEXEC))
		return errno;
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", ends[0]);
	own = sys_open(path, O_RDWR | O_NONBLOCK, 0);
	error = own < 0 ? errno : private_fd_adopt(&queue->pipe, own);
	sys_close(ends[1]);
	if (error) {
		sys_close(ends[0]);
		return nic_refuse(error, "cannot open %s for events: %s", path, strerror(error));
	}
	queue->inode = inode_of(ends[0]);
	*fd = ends[0];
	return 0;
}

int event_queue_open(enum event_queue_kind kind, unsigned int device, struct event_queue **result,
		     int *fd)
{
	struct event_queue *queue = calloc(1, sizeof(*queue));
	int error = queue ? open_pipe(queue, fd) : ENOMEM;

	if (error) {
		free(queue);
		return error;
	}
	queue->kind = kind;
	queue->device = device;
	queue->references = 1;
	queue->program_fd = *fd;
	mutex_lock(&lock);
	list_append(&queues, &queue->node);
	mutex_unlock(&lock);
	*result = queue;
	return 0;
}

enum event_queue_kind event_queue_kind(const struct event_queue *queue)
{
	return queue->kind;
}

void event_queue_get(struct event_queue *queue)
{
	mutex_lock(&lock);
	queue->references++;
	mutex_unlock(&lock);
}

void event_queue_put(struct event_queue *queue)
{
	mutex_lock(&lock);
	if (--queue->references == 0) {
		list_remove(&queue->node);
		private_fd_close(&queue->pipe);
		free(queue->events);
		free(queue);
	}
	mutex_unlock(&lock);
}

/* Retires the events that the program has read: all that were written but `unread_bytes`. */
static void forget_read(struct event_queue *queue, size_t unread_bytes)
{
	size_t done = queue->written - MIN(queue->written, unread_bytes / event_size(queue));

	if (!done)
		return;
	for (size_t i = 0; i < done; i++) {
		struct event_source *source = queue->events[i].source;

		if (source) {
			source->unread--;
			source->reported++;
		}
	}
	queue->written -= done;
	queue->count -= done;
	memmove(queue->events, queue->events + done, queue->count * sizeof(*queue->events));
}

static void catch_up(struct event_queue *queue)
{
	int bytes;

	if (queue->written && sys_ioctl(queue->pipe.fd, FIONREAD, &bytes) == 0)
		forget_read(queue, bytes);
}

/* Empties the pipe, so that the program cannot read events while the list is edited. */
static void take_back(struct event_queue *queue)
{
	char discarded[PIPE_BUF];
	size_t bytes = 0;
	ssize_t size;

	while ((size = sys_read(queue->pipe.fd, discarded, sizeof(discarded))) > 0)
		bytes += size;
	forget_read(queue, bytes);
	queue->written = 0;
}

static void drop_all(struct event_queue *queue)
{
	for (size_t i = 0; i < queue->count; i++) {
		if (queue->events[i].source)
			queue->events[i].source->unread = 0;
	}
	queue->written = queue->count = 0;
}

void event_queue_close(struct event_queue *queue)
{
	mutex_lock(&lock);
	catch_up(queue);
	drop_all(queue);
	private_fd_close(&queue->pipe);
	mutex_unlock(&lock);
	event_queue_put(queue);
}

/* A completion event is the first field of an asynchronous one. */
static void encode(const struct event *event, void *to, size_t size)
{
	struct ib_uverbs_async_event_desc description = { .event_type = event->type };

	if (event->source)
		description.element = event->source->user_handle;
	else if (event->type != IBV_EVENT_DEVICE_FATAL)
		description.element = DEVICE_PORT;
	memcpy(to, &description, size);
}

/* Returns whether every event is in the pipe now. A write of up to PIPE_BUF is atomic. */
static bool write_out(struct event_queue *queue)
{
	size_t size = event_size(queue);
	char buffer[PIPE_BUF];

	while (queue->written < queue->count) {
		size_t count = MIN(queue->count - queue->written, sizeof(buffer) / size);

		for (size_t i = 0; i < count; i++)
			encode(&queue->events[queue->written + i], buffer + i * size, size);
		if (sys_write(queue->pipe.fd, buffer, count * size) < 0)
			return false;
		queue->written += count;
	}
	return true;
}

/* It never ends, since its end could race with a fork: see util/fork_guard.h. */
static void *write_backlogs(void *unused)
{
	for (;;) {
		struct timespec pause = ns_to_timespec(BACKLOG_RETRY);
		struct list *node;
		bool done = true;

		futex_wait(&has_backlog, false, FOREVER);
		nanosleep(&pause, NULL);
		mutex_lock(&lock);
		list_for_each(node, &queues)
			done &= write_out(container_of(node, struct event_queue, node));
		has_backlog = !done;
		mutex_unlock(&lock);
	}
	return unused;
}

static void deliver(struct event_queue *queue)
{
	pthread_t thread;

	if (write_out(queue))
		return;
	if (!atomic_exchange(&has_backlog, true))
		futex_wake(&has_backlog);
	if (backlog_thread_runs)
		return;
	backlog_thread_runs = !thread_start(&thread, "rtally-events", write_backlogs, NULL);
	if (backlog_thread_runs)
		pthread_detach(thread);
}

static bool make_room(struct event_queue *queue)
{
	size_t capacity = MAX(FIRST_CAPACITY, 2 * queue->capacity);
	struct event *events;

	if (queue->count < queue->capacity)
		return true;
	catch_up(queue);
	if (queue->count < queue->capacity / 2)
		return true;
	events = reallocarray(queue->events, capacity, sizeof(*events));
	if (events) {
		queue->events = events;
		queue->capacity = capacity;
	}
	return queue->count < queue->capacity;
}

static void append(struct event_queue *queue, struct event_source *source, enum ibv_event_type type)
{
	int saved_errno = errno;

	if (queue->pipe.fd < 0)
		return;
	if (make_room(queue)) {
		queue->events[queue->count++] = (struct event){ source, type };
		if (source)
			source->unread++;
		deliver(queue);
	} else {
		nic_log("out of memory: an event is lost");
	}
	errno = saved_errno;
}

void event_source_open(struct event_source *source, const struct object *object,
		       struct event_queue *queue, uint64_t user_handle)
{
	*source = (struct event_source){ .object = object,
					 .queue = queue,
					 .user_handle = user_handle };
	if (queue)
		event_queue_get(queue);
}

static void withdraw(struct event_queue *queue, struct event_source *source)
{
	size_t kept = 0;

	take_back(queue);
	for (size_t i = 0; i < queue->count; i++) {
		if (queue->events[i].source != source)
			queue->events[kept++] = queue->events[i];
	}
	queue->count = kept;
	source->unread = 0;
	deliver(queue);
}

void event_source_close(struct event_source *source)
{
	struct event_queue *queue = source->queue;

	if (!queue)
		return;
	mutex_lock(&lock);
	if (source->unread)
		catch_up(queue);
	if (source->unread)
		withdraw(queue, source);
	source->queue = NULL;
	mutex_unlock(&lock);
	event_queue_put(queue);
}

static void trace_event(const struct event_source *source, enum ibv_event_type event)
{
	bool is_async = source->queue->kind == EVENT_QUEUE_ASYNC;
	char line[128];
	struct text text = text_in(line, sizeof(line));

	describe_object(&text, NULL, source->object);
	if (is_async) {
		text_add(&text, " event=");
		describe_event(&text, event);
	}
	trace("%s device=%s%s", is_async ? "async_event" : "cq_event",
	      fabric->devices[source->queue->device].name, line);
}

void event_source_raise(void *object, enum ibv_event_type event)
{
	struct event_source *source = object;

	if (tracing() && source->queue)
		trace_event(source, event);
	mutex_lock(&lock);
	if (source->queue)
		append(source->queue, source, event);
	mutex_unlock(&lock);
}

/* Wakes a program that waits on the channel: it reads end of file. */
static void hang_up(struct event_queue *queue)
{
	take_back(queue);
	drop_all(queue);
	private_fd_close(&queue->pipe);
}

void events_watch_links(void (*changed)(const struct fabric_device *device))
{
	link_changed = changed;
}

static void trace_device_event(unsigned int device, enum ibv_event_type event)
{
	char line[128];
	struct text text = text_in(line, sizeof(line));

	describe_event(&text, event);
	trace("async_event device=%s event=%s", fabric->devices[device].name, line);
}

void events_raise_on_device(unsigned int device, enum ibv_event_type event)
{
	const struct fabric_device *present = device_by_index(device);
	bool is_open = false;
	struct list *node;

	if (link_changed && present && event != IBV_EVENT_DEVICE_FATAL)
		link_changed(present);
	mutex_lock(&lock);
	list_for_each(node, &queues) {
		struct event_queue *queue = container_of(node, struct event_queue, node);

		if (queue->device != device)
			continue;
		is_open = true;
		if (queue->kind == EVENT_QUEUE_ASYNC)
			append(queue, NULL, event);
		else if (event == IBV_EVENT_DEVICE_FATAL)
			hang_up(queue);
	}
	mutex_unlock(&lock);
	if (tracing() && is_open)
		trace_device_event(device, event);
}

/* Counts the events read so far, because the child will not have the pipes. */
static void before_fork(void)
{
	struct list *node;

	if (!fork_guard_prepare(&lock))
		return;
	list_for_each(node, &queues)
		catch_up(container_of(node, struct event_queue, node));
}

/* Gives a child its own pipe: otherwise each process could read the other's events. */
static void replace_pipe(struct event_queue *queue)
{
	int old = queue->program_fd, fresh = -1;

	if (inode_of(old) != queue->inode || open_pipe(queue, &fresh))
		return;
	sys_fcntl(fresh, F_SETFL, sys_fcntl(old, F_GETFL, 0));
	syscall(SYS_dup3, fresh, old, sys_fcntl(old, F_GETFD, 0) & FD_CLOEXEC ? O_CLOEXEC : 0);
	sys_close(fresh);
}

static void after_fork_in_parent(void)
{
	fork_guard_parent(&lock);
}

static void after_fork_in_child(void)
{
	bool had_lock = fork_guard_child(&lock);
	int saved_errno = errno;
	struct list *node;

	backlog_thread_runs = false;
	list_for_each(node, &queues) {
		struct event_queue *queue = container_of(node, struct event_queue, node);

		/* The lock's holder may have been moving the events. */
		if (!had_lock) {
			queue->events = NULL;
			queue->count = queue->capacity = 0;
		}
		drop_all(queue);
		replace_pipe(queue);
	}
	errno = saved_errno;
}

__attribute__((constructor(FORK_ORDER_EVENTS))) static void start_up(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
