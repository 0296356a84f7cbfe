/*
 * Two connected endpoints under `rtally fault`: `near` on the first device, and a far one on the
 * second, which is in this process or in a child that sleeps between orders.
 */
#pragma once

#include "support/traffic.h"

/* Codes of the QP's timeout. Only a loss that nothing else reveals waits for it. */
#define TIMEOUT_1_MS 8
#define TIMEOUT_134_MS 15
#define TIMEOUT_LONG 22

enum side {
	NEAR,
	FAR,
};

extern struct endpoint near;
extern struct contact far;
extern pid_t far_pid;

/* Each test runs twice: with the far end in this process, and in another. */
#define scene_test(test)                                                                           \
	{ #test " (one process)", test, scene_together, scene_close, NULL },                       \
	{                                                                                          \
#test " (two processes)", test, scene_apart, scene_close, NULL                     \
	}

int scene_together(void **state);
int scene_apart(void **state);
/* Also clears every fault. */
int scene_close(void **state);

void scene_open(enum ibv_qp_type type, uint8_t timeout);
void scene_open_with_rnr_retries(uint8_t retries);

/* Calls it in the far end's process, and returns its result. */
typedef uint64_t far_action(struct endpoint *endpoint, uint64_t argument);
uint64_t at_far(far_action *action, uint64_t argument);

/* Actions. Messages are numbered from 0, and each has a slot of its own in the buffer. */
far_action post_receives;	  /* that many */
far_action receive_number;	  /* gives the number in the next message */
far_action expect_failed_receive; /* with that status */
far_action expect_qp_failure;	  /* with that event */
far_action expect_device_event;	  /* which must be there already */
far_action expect_nothing;	  /* no completion and no event */

void send_numbers(uint32_t first, uint32_t count);
void expect_sent(uint32_t count);
void expect_received(uint32_t first, uint32_t count);

/* Runs a shell command, expecting that exit status. Gives the number that it prints first. */
uint64_t shell(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define fault(...) shell(0, "rtally fault " __VA_ARGS__)
#define fault_fails(...) shell(1, "rtally fault " __VA_ARGS__)

uint64_t times_fired(uint64_t id);

/* By how much a counter of that side's port has risen since the test began. */
uint64_t rise(enum side side, const char *counter);
