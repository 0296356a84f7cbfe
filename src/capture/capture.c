/*
 * Hands out a reader's chunks. A large file is read ahead by a thread, through a ring of chunks,
 * while the caller works on the frames. A pipe is not: the thread could wait on it for ever.
 */
#include "capture/capture.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/reader.h"

#define RING_CHUNKS 16

struct capture {
	const char *name;
	struct reader reader;
	struct chunk ring[RING_CHUNKS];
	bool reads_ahead;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t filled; /* chunks, since the start */
	uint64_t taken;	 /* the last of these is still in the caller's hands */
	bool closing;
};

static _Thread_local char last_error[PATH_MAX + sizeof(struct problem)];

const char *capture_error(void)
{
	return last_error;
}

static int report(const char *name, const struct problem *problem)
{
	if (problem->code)
		snprintf(last_error, sizeof(last_error), "%s: %s", name, problem->text);
	return problem->code;
}

/* Publishes a chunk. Once the ring is full, sleeps until half is free: waking costs both sides. */
static bool publish_and_wait(struct capture *capture)
{
	pthread_mutex_lock(&capture->lock);
	capture->filled++;
	pthread_cond_signal(&capture->changed);
	if (capture->filled - capture->taken == RING_CHUNKS - 1)
		while (capture->filled - capture->taken > RING_CHUNKS / 2 && !capture->closing)
			pthread_cond_wait(&capture->changed, &capture->lock);

	bool closing = capture->closing;

	pthread_mutex_unlock(&capture->lock);
	return !closing;
}

static void *read_ahead(void *argument)
{
	struct capture *capture = argument;
	struct chunk *chunk;

	do {
		chunk = &capture->ring[capture->filled % RING_CHUNKS];
		reader_fill(&capture->reader, chunk);
	} while (publish_and_wait(capture) && chunk->batch.count);
	return NULL;
}

static struct chunk *take_chunk(struct capture *capture)
{
	pthread_mutex_lock(&capture->lock);
	while (capture->taken == capture->filled)
		pthread_cond_wait(&capture->changed, &capture->lock);

	struct chunk *chunk = &capture->ring[capture->taken % RING_CHUNKS];

	/* The empty chunk at the end stays, for a caller that asks again. */
	if (chunk->batch.count && capture->filled - ++capture->taken == RING_CHUNKS / 2)
		pthread_cond_signal(&capture->changed);
	pthread_mutex_unlock(&capture->lock);
	return chunk;
}

static bool has_second_core(void)
{
	cpu_set_t cores;

	return sched_getaffinity(0, sizeof(cores), &cores) != 0 || CPU_COUNT(&cores) > 1;
}

/* Without the thread, the caller's own does the reading. */
static void start_reading_ahead(struct capture *capture)
{
	sigset_t all, old;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	capture->reads_ahead = pthread_create(&capture->thread, NULL, read_ahead, capture) == 0;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

int capture_open(const char *path, unsigned int flags, struct capture **result)
{
	const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
	struct capture *capture = calloc(1, sizeof(*capture));

	*result = NULL;
	if (!capture)
		return report(name, &(struct problem){ ENOMEM, "out of memory" });
	capture->name = name;
	pthread_mutex_init(&capture->lock, NULL);
	pthread_cond_init(&capture->changed, NULL);

	int err = reader_open(&capture->reader, path, flags & CAPTURE_TIMES);

	if (err) {
		report(name, &capture->reader.problem);
		capture_close(capture);
		return err;
	}
	if (capture_size(capture) > CHUNK_SIZE && has_second_core())
		start_reading_ahead(capture);
	*result = capture;
	return 0;
}

int capture_next(struct capture *capture, struct capture_batch *batch)
{
	struct chunk *chunk = capture->ring;

	if (capture->reads_ahead)
		chunk = take_chunk(capture);
	else
		reader_fill(&capture->reader, chunk);
	*batch = chunk->batch;
	return batch->count ? 0 : report(capture->name, &capture->reader.problem);
}

uint64_t capture_size(const struct capture *capture)
{
	return capture->reader.input.size;
}

void capture_close(struct capture *capture)
{
	if (!capture)
		return;
	if (capture->reads_ahead) {
		pthread_mutex_lock(&capture->lock);
		capture->closing = true;
		pthread_cond_signal(&capture->changed);
		pthread_mutex_unlock(&capture->lock);
		pthread_join(capture->thread, NULL);
	}
	reader_close(&capture->reader);
	for (size_t i = 0; i < RING_CHUNKS; i++)
		chunk_free(&capture->ring[i]);
	pthread_cond_destroy(&capture->changed);
	pthread_mutex_destroy(&capture->lock);
	free(capture);
}
