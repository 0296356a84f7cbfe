/* Memory that goes away under a region, also during traffic. Runs with and without userfaultfd. */
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "regions/rig.h"

#define SIZE (64 * PAGE)
#define ROUNDS 100
#define MANY_REGIONS 100000

static const unsigned int both_kinds[] = { ALL_RIGHTS, ON_DEMAND };

/* Unmaps as libc does inside free(), past the wrappers, if there is anything to notice that. */
static void release(void *address, size_t size)
{
	if (uses_userfaultfd())
		syscall(SYS_munmap, address, size);
	else
		munmap(address, size);
}

/* Maps past the wrappers, as libc does inside malloc(). */
static char *acquire(void *address, size_t size)
{
	return (char *)syscall(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1L, 0L);
}

static void expect_out_of_reach(const struct ibv_mr *mr, char *address)
{
	assert_int_equal(write_to(mr, address, 8), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(read_from(mr, address, 8), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(send_from(mr, address, 8), IBV_WC_LOC_PROT_ERR);
	assert_int_equal(rdma(IBV_WR_ATOMIC_FETCH_AND_ADD, mr->rkey, (uintptr_t)address, 8),
			 IBV_WC_REM_ACCESS_ERR);
}

static void protected_and_unmapped_memory_gives_error_completions(void **state)
{
	for (size_t kind = 0; kind < 2; kind++) {
		char *memory = memset(map_at(NULL, SIZE), 1, SIZE);
		struct ibv_mr *mr = must_register(memory, SIZE, both_kinds[kind]);

		mprotect(memory + PAGE, PAGE, PROT_READ);
		assert_int_equal(write_to(mr, memory, SIZE), IBV_WC_REM_ACCESS_ERR);
		assert_int_equal(read_from(mr, memory, SIZE), IBV_WC_SUCCESS);
		mprotect(memory + PAGE, PAGE, PROT_NONE);
		expect_out_of_reach(mr, memory + PAGE);
		mprotect(memory + PAGE, PAGE, PROT_READ | PROT_WRITE);
		assert_int_equal(write_to(mr, memory, SIZE), IBV_WC_SUCCESS);

		munmap(memory + PAGE, PAGE);
		expect_out_of_reach(mr, memory + PAGE);
		assert_int_equal(write_to(mr, memory + 2 * PAGE, PAGE), IBV_WC_SUCCESS);
	}
}

static void a_truncated_file_gives_error_completions(void **state)
{
	int fd = memfd_create("region", MFD_CLOEXEC);
	struct ibv_mr *mr;
	char *memory;

	assert_int_equal(ftruncate(fd, SIZE), 0);
	memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	mr = must_register(memory, SIZE, ALL_RIGHTS);
	assert_int_equal(ftruncate(fd, 0), 0);
	expect_out_of_reach(mr, memory);
	close(fd);
}

static void a_pinned_region_leaves_the_next_mapping_alone(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		char *memory = map_at(NULL, SIZE);
		struct ibv_mr *mr = must_register(memory, SIZE, ALL_RIGHTS);

		madvise(memory, SIZE, MADV_DONTNEED);
		assert_int_equal(write_to(mr, memory, 8), IBV_WC_SUCCESS);
		release(memory, SIZE);
		acquire(memory, SIZE);
		assert_int_equal(write_to(mr, memory, 8), IBV_WC_REM_ACCESS_ERR);
		assert_int_equal(memory[0], 0);
		assert_int_equal(ibv_dereg_mr(mr), 0);
		munmap(memory, SIZE);
	}
}

static void the_log_says_why_a_stale_region_fails(void **state)
{
	char *memory = map_at(NULL, SIZE), said[512] = "";
	struct ibv_mr *mr = must_register(memory, SIZE, ALL_RIGHTS);
	int log = memory_file("", 0);

	release(memory, SIZE);
	setenv("RTALLY_LOG", path_of(log), 1);
	assert_int_equal(write_to(mr, memory, 8), IBV_WC_REM_ACCESS_ERR);
	unsetenv("RTALLY_LOG");
	assert_in_range(pread(log, said, sizeof(said) - 1, 0), 1, sizeof(said));
	assert_non_null(strstr(said, "has been unmapped"));
	close(log);
}

static void memory_is_watched_where_unwatchable_memory_was(void **state)
{
	int id = shmget(IPC_PRIVATE, SIZE, 0600);
	char *memory = shmat(id, NULL, 0);
	struct ibv_mr *mr;

	assert_int_equal(shmctl(id, IPC_RMID, NULL), 0);
	assert_int_equal(ibv_dereg_mr(must_register(memory, SIZE, ALL_RIGHTS)), 0);
	release(memory, SIZE);
	mr = must_register(acquire(memory, SIZE), SIZE, ALL_RIGHTS);
	release(memory, SIZE);
	assert_int_equal(write_to(mr, acquire(memory, SIZE), 8), IBV_WC_REM_ACCESS_ERR);
}

struct traffic {
	pthread_t thread;
	struct ibv_mr *mr;
	atomic_uint writes;
	enum ibv_wc_status status;
};

static void *write_until_it_fails(void *argument)
{
	struct traffic *traffic = argument;

	while ((traffic->status = write_to(traffic->mr, traffic->mr->addr, SIZE)) == IBV_WC_SUCCESS)
		traffic->writes++;
	return NULL;
}

static void during_traffic(unsigned int access, void (*take_away)(char *memory))
{
	for (int round = 0; round < ROUNDS / 10; round++) {
		/* Between two other pages, so that nothing larger can be mapped in the gap. */
		char *memory = map_at(NULL, SIZE + 2 * PAGE) + PAGE;
		struct traffic traffic = { .mr = must_register(memory, SIZE, access) };

		pthread_create(&traffic.thread, NULL, write_until_it_fails, &traffic);
		while (!traffic.writes)
			sched_yield();
		take_away(memory);
		pthread_join(traffic.thread, NULL);
		assert_int_equal(traffic.status, IBV_WC_REM_ACCESS_ERR);
		assert_int_equal(ibv_dereg_mr(traffic.mr), 0);
	}
}

static void protect(char *memory)
{
	mprotect(memory + SIZE / 2, PAGE, PROT_READ);
}

static void unmap(char *memory)
{
	release(memory + SIZE / 2, PAGE);
}

static void replace(char *memory)
{
	map_at(memory, SIZE);
	usleep(200);
	assert_null(memchr(memory, 'x', SIZE));
}

static void free_and_reuse(char *memory)
{
	release(memory, SIZE);
	replace(memory);
}

static void memory_can_go_during_traffic(void **state)
{
	for (size_t kind = 0; kind < 2; kind++) {
		during_traffic(both_kinds[kind], protect);
		during_traffic(both_kinds[kind], unmap);
	}
	during_traffic(ALL_RIGHTS, replace);
	during_traffic(ALL_RIGHTS, free_and_reuse);
}

/* Each thread keeps getting the addresses that another has only just given up. */
static void *cycle_buffers(void *argument)
{
	static pthread_mutex_t qps = PTHREAD_MUTEX_INITIALIZER;
	atomic_uint *failures = argument;

	for (int round = 0; round < 3 * ROUNDS; round++) {
		char *memory = map_at(NULL, 4 * PAGE);
		struct ibv_mr *mr = must_register(memory, 4 * PAGE, ALL_RIGHTS);

		pthread_mutex_lock(&qps);
		*failures += write_to(mr, memory, 4 * PAGE) != IBV_WC_SUCCESS;
		pthread_mutex_unlock(&qps);
		if (round % 2)
			ibv_dereg_mr(mr);
		release(memory, 4 * PAGE);
	}
	return NULL;
}

static void late_news_of_old_memory_spares_a_new_region(void **state)
{
	atomic_uint failures = 0;
	pthread_t threads[4];

	for (size_t i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, cycle_buffers, &failures);
	for (size_t i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(failures, 0);
}

static void unmap_and_use_own_regions(void *parents_memory)
{
	char *memory;
	struct ibv_mr *mr;

	munmap(parents_memory, SIZE);
	rig_open(NULL);
	memory = map_at(NULL, SIZE);
	mr = must_register(memory, SIZE, ALL_RIGHTS);
	release(memory, SIZE);
	assert_int_equal(write_to(mr, map_at(memory, SIZE), 1), IBV_WC_REM_ACCESS_ERR);
}

static void a_forked_child_neither_takes_nor_counts_its_parents_pages(void **state)
{
	char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = must_register(memset(memory, 1, SIZE), SIZE, ON_DEMAND);

	expect_child_success(start_child(unmap_and_use_own_regions, memory));
	assert_int_equal(write_to(mr, memory, SIZE), IBV_WC_SUCCESS);
	expect_counts(0, 0, 0);
}

static void *churn_heap(void *argument)
{
	for (int round = 0; round < ROUNDS; round++) {
		char *memory = malloc(SIZE);
		struct ibv_mr *mr = must_register(memory, SIZE, both_kinds[round % 2]);

		/* This discards pages with malloc's lock held, which a fork wants too. */
		free(memory);
		malloc_trim(0);
		ibv_dereg_mr(mr);
	}
	return NULL;
}

/* Not start_child(), which allocates: the threads may have left a sanitizer's allocator locked. */
static pid_t start_empty_child(void)
{
	pid_t child = fork();

	if (child == 0)
		_exit(0);
	assert_int_not_equal(child, -1);
	return child;
}

static void trimming_the_heap_while_others_fork_does_not_deadlock(void **state)
{
	pthread_t threads[2];

	/* So that the last region keeps going, and the NIC's thread with it. */
	assert_int_equal(ibv_dereg_mr(rig.local_mr), 0);
	for (size_t i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, churn_heap, NULL);
	for (int round = 0; round < ROUNDS / 5; round++)
		expect_child_success(start_empty_child());
	for (size_t i = 0; i < 2; i++)
		assert_int_equal(pthread_join(threads[i], NULL), 0);
}

static size_t count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	size_t lines = 0;

	for (int character; (character = getc(maps)) != EOF;)
		lines += character == '\n';
	fclose(maps);
	return lines;
}

static void many_regions_take_few_mappings(void **state)
{
	static struct ibv_mr *regions[MANY_REGIONS];
	char *shared = map_at(NULL, MANY_REGIONS * PAGE);
	struct ibv_mr *last;

	/* Most lie apart in one mapping. The others have one each, which the kernel would merge. */
	for (size_t i = 0; i < MANY_REGIONS; i++) {
		char *memory =
			i % 10 == 9 ? memset(map_at(NULL, PAGE), 1, 1) : shared + i / 2 * 2 * PAGE;

		regions[i] = must_register(memory, PAGE, i % 10 == 9 ? ALL_RIGHTS : ON_DEMAND);
	}
	assert_in_range(count_mappings(), 1, 5000);

	last = regions[MANY_REGIONS - 1];
	assert_int_equal(write_to(last, map_at(last->addr, PAGE), 1), IBV_WC_REM_ACCESS_ERR);
	for (size_t i = 9; i < MANY_REGIONS; i += 10)
		assert_int_equal(munmap(regions[i]->addr, PAGE), 0);
	assert_int_equal(munmap(shared, MANY_REGIONS * PAGE), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(protected_and_unmapped_memory_gives_error_completions),
		rig_test(a_truncated_file_gives_error_completions),
		rig_test(a_pinned_region_leaves_the_next_mapping_alone),
		rig_test(the_log_says_why_a_stale_region_fails),
		rig_test(memory_is_watched_where_unwatchable_memory_was),
		rig_test(memory_can_go_during_traffic),
		rig_test(late_news_of_old_memory_spares_a_new_region),
		rig_test(a_forked_child_neither_takes_nor_counts_its_parents_pages),
		rig_test(trimming_the_heap_while_others_fork_does_not_deadlock),
		rig_test(many_regions_take_few_mappings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
