/* Two connected RC QPs, with a pinned buffer on the requester's side, for trying regions on. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/endpoint.h"

#define PAGE ((size_t)getpagesize())
#define LOCAL_SIZE (256 * PAGE)

#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define ALL_RIGHTS (WRITABLE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define ON_DEMAND (ALL_RIGHTS | IBV_ACCESS_ON_DEMAND)

struct rig {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_qp *requester, *responder;
	char *local;
	struct ibv_mr *local_mr;
};

extern struct rig rig;

/* cmocka fixtures. Closing takes along every object that a test has left. */
int rig_open(void **state);
int rig_close(void **state);

#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_open, rig_close)

bool uses_userfaultfd(void);

/* Untouched memory, in base pages. `at` may be NULL; otherwise what is there is replaced. */
char *map_at(void *at, size_t size);
struct ibv_mr *must_register(void *address, size_t size, unsigned int access);
void expect_refused(int error, void *address, size_t size, uint64_t iova, unsigned int access);

/* These wait for the outcome. After a failure, the QPs are connected afresh. */
enum ibv_wc_status outcome_on(struct ibv_qp *qp);
enum ibv_wc_status run_request(struct ibv_qp *qp, struct ibv_send_wr *request);
enum ibv_wc_status rdma(enum ibv_wr_opcode opcode, uint32_t key, uint64_t address, size_t size);
enum ibv_wc_status write_to(const struct ibv_mr *mr, const void *address, size_t size);
enum ibv_wc_status read_from(const struct ibv_mr *mr, const void *address, size_t size);

/* Writes from the region into the requester's own buffer. */
enum ibv_wc_status send_from(const struct ibv_mr *mr, const void *address, size_t size);

struct page_counts {
	uint64_t faults, invalidations, prefetch;
};

/* Of the newest on-demand region, as stock `rdma` shows them from another process. */
struct page_counts page_counts(void);

#define expect_counts(expected_faults, expected_invalidations, expected_prefetch)                  \
	do {                                                                                       \
		struct page_counts counts = page_counts();                                         \
		assert_int_equal(counts.faults, expected_faults);                                  \
		assert_int_equal(counts.invalidations, expected_invalidations);                    \
		assert_int_equal(counts.prefetch, expected_prefetch);                              \
	} while (0)
