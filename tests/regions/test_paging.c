/* On-demand regions and their page statistics. Runs with and without userfaultfd. */
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/shm.h>

#include "regions/rig.h"

#define PAGES 256
#define SIZE (PAGES * PAGE)
#define TEBIBYTE ((size_t)1 << 40)

#define FOR_READING IBV_ADVISE_MR_ADVICE_PREFETCH
#define FOR_WRITING IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE
#define IF_RESIDENT IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT
#define FLUSH IBV_ADVISE_MR_FLAG_FLUSH

static int advise(enum ibv_advise_mr_advice advice, uint32_t flags, uint32_t key,
		  const void *address, size_t size)
{
	return ibv_advise_mr(rig.pd, advice, flags,
			     &(struct ibv_sge){ (uintptr_t)address, size, key }, 1);
}

static void pages_fault_once_until_they_are_discarded(void **state)
{
	char *memory = map_at(NULL, SIZE);
	struct ibv_mr *mr = must_register(memory, SIZE, ON_DEMAND);

	expect_counts(0, 0, 0);
	assert_int_equal(write_to(mr, memory, SIZE), IBV_WC_SUCCESS);
	assert_memory_equal(memory, rig.local, SIZE);
	expect_counts(256, 0, 0);
	assert_int_equal(write_to(mr, memory, SIZE), IBV_WC_SUCCESS);
	expect_counts(256, 0, 0);
	madvise(memory + 100 * PAGE, 16 * PAGE, MADV_DONTNEED);
	expect_counts(256, 16, 0);

	/* Only pages that the device has can be lost, and a fault takes in the rest of a write. */
	madvise(memory + 100 * PAGE, 17 * PAGE, MADV_DONTNEED);
	assert_int_equal(write_to(mr, memory, SIZE), IBV_WC_SUCCESS);
	expect_counts(256 + 156, 17, 0);
}

static void every_kind_of_access_faults(void **state)
{
	char *memory = map_at(NULL, SIZE);
	struct ibv_mr *mr = must_register(memory, SIZE, ON_DEMAND);

	assert_int_equal(read_from(mr, memory + PAGE - 1, 2), IBV_WC_SUCCESS);
	assert_int_equal(send_from(mr, memory + 8 * PAGE, 4 * PAGE), IBV_WC_SUCCESS);
	assert_int_equal(
		rdma(IBV_WR_ATOMIC_FETCH_AND_ADD, mr->rkey, (uintptr_t)memory + 20 * PAGE, 8),
		IBV_WC_SUCCESS);
	expect_counts(2 + 4 + 1, 0, 0);
}

static struct ibv_sge pages_of(const struct ibv_mr *mr, size_t first, size_t count)
{
	return (struct ibv_sge){ (uintptr_t)mr->addr + first * PAGE, count * PAGE, mr->lkey };
}

static enum ibv_wc_status send_list(struct ibv_sge *from, int from_count, struct ibv_sge *to,
				    int to_count)
{
	struct ibv_recv_wr *refused, receive = { .sg_list = to, .num_sge = to_count };
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND, .sg_list = from, .num_sge = from_count };
	enum ibv_wc_status status;

	assert_int_equal(ibv_post_recv(rig.responder, &receive, &refused), 0);
	status = run_request(rig.requester, &send);
	if (status == IBV_WC_SUCCESS)
		expect_completion(rig.responder->recv_cq, IBV_WC_SUCCESS);
	return status;
}

static void a_fault_takes_in_the_rest_of_a_scatter_list(void **state)
{
	char *memory = memset(map_at(NULL, SIZE), 1, 4 * PAGE);
	struct ibv_mr *mr = must_register(memory, SIZE, ON_DEMAND);
	struct ibv_sge all = pages_of(rig.local_mr, 0, PAGES), one = pages_of(rig.local_mr, 0, 1);
	struct ibv_sge gathered[] = { pages_of(mr, 0, 1), pages_of(mr, 10, 2), one,
				      pages_of(mr, 0, 4) };
	struct ibv_sge scattered[] = { pages_of(mr, 20, 2), pages_of(mr, 30, 8) };

	assert_int_equal(send_list(gathered, 4, &all, 1), IBV_WC_SUCCESS);
	assert_int_equal(send_list(gathered, 4, &all, 1), IBV_WC_SUCCESS);
	expect_counts(2 + 4, 0, 0);

	/* Also the entries that the message does not reach, so these must be there. */
	assert_int_equal(send_list(&one, 1, scattered, 2), IBV_WC_SUCCESS);
	expect_counts(6 + 2 + 8, 0, 0);
	munmap(memory + 30 * PAGE, PAGE);
	assert_int_equal(send_list(&one, 1, scattered, 2), IBV_WC_SUCCESS);
	madvise(memory + 20 * PAGE, PAGE, MADV_DONTNEED);
	assert_int_equal(send_list(&one, 1, scattered, 2), IBV_WC_REM_OP_ERR);
}

static void registration_maps_resident_pages_around_holes(void **state)
{
	char *memory = map_at(NULL, SIZE);
	struct ibv_mr *mr;

	memset(memory + 3 * PAGE, 1, 5 * PAGE);
	memset(memory + 200 * PAGE, 1, 56 * PAGE);
	munmap(memory + 100 * PAGE, PAGE);
	mr = must_register(memory, SIZE, ON_DEMAND);
	assert_int_equal(write_to(mr, memory + 3 * PAGE, 5 * PAGE), IBV_WC_SUCCESS);
	assert_int_equal(write_to(mr, memory + 200 * PAGE, 56 * PAGE), IBV_WC_SUCCESS);
	assert_int_equal(write_to(mr, memory + 100 * PAGE, 1), IBV_WC_REM_ACCESS_ERR);
	expect_counts(0, 0, 0);
	munmap(memory, SIZE);
	expect_counts(0, 61, 0);
}

static void read_each_page(const volatile char *memory, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PAGE)
		(void)memory[offset];
}

static void pages_that_were_only_read_are_replaced_by_a_write(void **state)
{
	char *memory = map_at(NULL, SIZE);
	struct ibv_mr *mr;

	read_each_page(memory, 8 * PAGE);
	memset(memory + 2 * PAGE, 1, PAGE);
	mr = must_register(memory, SIZE, ON_DEMAND);
	assert_int_equal(read_from(mr, memory, 8 * PAGE), IBV_WC_SUCCESS);
	assert_int_equal(write_to(mr, memory + 2 * PAGE, PAGE), IBV_WC_SUCCESS);
	expect_counts(0, 0, 0);
	assert_int_equal(write_to(mr, memory, 10 * PAGE), IBV_WC_SUCCESS);
	expect_counts(10, 7, 0);
}

static void a_write_through_one_region_replaces_the_pages_of_another(void **state)
{
	char *memory = map_at(NULL, SIZE);
	struct ibv_mr *writable = must_register(memory, SIZE, ON_DEMAND);
	struct ibv_mr *readable =
		must_register(memory, SIZE, IBV_ACCESS_ON_DEMAND | IBV_ACCESS_REMOTE_READ);

	assert_int_equal(read_from(readable, memory, 4 * PAGE), IBV_WC_SUCCESS);
	assert_int_equal(advise(FOR_WRITING, FLUSH, writable->lkey, memory, 3 * PAGE), 0);
	expect_counts(4, 3, 0);
	assert_int_equal(read_from(readable, memory, 3 * PAGE), IBV_WC_SUCCESS);
	assert_int_equal(write_to(writable, memory, SIZE), IBV_WC_SUCCESS);
	expect_counts(4 + 3, 3 + 1, 0);
}

static int cached_file(void)
{
	int fd = memfd_create("region", MFD_CLOEXEC);

	assert_int_equal(write(fd, rig.local, SIZE), SIZE);
	return fd;
}

static void a_cached_file_faults_until_the_program_has_touched_it(void **state)
{
	int fd = cached_file();
	char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	struct ibv_mr *mr;

	memset(memory, 1, 6 * PAGE);
	mr = must_register(memory, SIZE, ON_DEMAND);
	assert_int_equal(write_to(mr, memory, SIZE), IBV_WC_SUCCESS);
	expect_counts(PAGES - 6, 0, 0);
	close(fd);
}

static void a_private_file_mapping_is_copied_by_a_write(void **state)
{
	int fd = cached_file();
	char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	struct ibv_mr *mr;

	read_each_page(memory, SIZE);
	mr = must_register(memory, SIZE, ON_DEMAND);
	assert_int_equal(read_from(mr, memory, SIZE), IBV_WC_SUCCESS);
	assert_int_equal(write_to(mr, memory, 5 * PAGE), IBV_WC_SUCCESS);
	expect_counts(5, 5, 0);
	close(fd);
}

static void every_way_of_losing_pages_is_counted(void **state)
{
	char *memory = memset(map_at(NULL, SIZE), 1, SIZE), *elsewhere = map_at(NULL, 8 * PAGE);
	int move = MREMAP_MAYMOVE | MREMAP_FIXED;

	must_register(memory, SIZE, ON_DEMAND);
	assert_int_equal(munmap(memory + 1, PAGE), -1);
	assert_int_equal(errno, EINVAL);
	assert_int_equal(madvise(memory, SIZE, MADV_WILLNEED), 0);
	expect_counts(0, 0, 0);

	/* This fails if the NIC has split the mapping. */
	assert_ptr_equal(mremap(memory, SIZE, SIZE - PAGE, 0), memory);
	expect_counts(0, 1, 0);
	map_at(memory + 10 * PAGE, 2 * PAGE);
	expect_counts(0, 3, 0);
	madvise(memory + 20 * PAGE, 4 * PAGE, MADV_FREE);
	expect_counts(0, 7, 0);
	assert_ptr_equal(mremap(memory + 30 * PAGE, 8 * PAGE, 8 * PAGE, move, elsewhere),
			 elsewhere);
	expect_counts(0, 15, 0);
	assert_ptr_not_equal(mremap(elsewhere, 8 * PAGE, 8 * PAGE, move, memory), MAP_FAILED);
	expect_counts(0, 23, 0);
}

static void a_mapping_stays_whole_under_a_region(void **state)
{
	char *memory = map_at(NULL, SIZE);

	must_register(memory + PAGE, PAGE, ON_DEMAND);
	assert_ptr_not_equal(mremap(memory, SIZE, 64 * SIZE, MREMAP_MAYMOVE), MAP_FAILED);
}

static void new_memory_under_a_region_is_used_and_followed(void **state)
{
	char *memory = map_at(NULL, SIZE);
	struct ibv_mr *mr = must_register(memory, SIZE, ON_DEMAND);

	for (int round = 1; round <= 3; round++) {
		assert_int_equal(write_to(mr, memory, SIZE), IBV_WC_SUCCESS);
		assert_memory_equal(memory, rig.local, SIZE);
		map_at(memory, SIZE);
		expect_counts(round * PAGES, round * PAGES, 0);
	}
}

static void file_mappings_are_followed(void **state)
{
	FILE *file = tmpfile();
	struct ibv_mr *mr;
	char *memory;

	assert_int_equal(ftruncate(fileno(file), SIZE), 0);
	memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
	mr = must_register(memory, SIZE, ON_DEMAND);
	assert_int_equal(write_to(mr, memory, SIZE), IBV_WC_SUCCESS);
	munmap(memory, SIZE);
	expect_counts(PAGES, PAGES, 0);
	fclose(file);
}

/* glibc's own, which a sanitizer does not replace. */
void *__libc_valloc(size_t size);
void __libc_free(void *memory);
int __libc_mallopt(int parameter, int value);

static void free_is_seen_through_userfaultfd(void **state)
{
	char *memory;

	__libc_mallopt(M_MMAP_THRESHOLD, SIZE / 2);
	memory = __libc_valloc(16 * SIZE);
	must_register(memset(memory, 1, 16 * SIZE), 16 * SIZE, ON_DEMAND);
	__libc_free(memory);
	expect_counts(0, uses_userfaultfd() ? 16 * PAGES : 0, 0);
}

static void advice_maps_pages_and_counts_every_time(void **state)
{
	char *memory = map_at(NULL, SIZE);
	struct ibv_mr *mr = must_register(memory, SIZE, ON_DEMAND);

	assert_int_equal(advise(FOR_WRITING, FLUSH, mr->lkey, memory + 1, 10 * PAGE), 0);
	assert_int_equal(advise(FOR_WRITING, 0, mr->lkey, memory, 10 * PAGE), 0);
	assert_int_equal(write_to(mr, memory, 11 * PAGE), IBV_WC_SUCCESS);
	expect_counts(0, 0, 21);

	assert_int_equal(advise(FOR_READING, FLUSH, mr->lkey, memory + 20 * PAGE, 2 * PAGE), 0);
	assert_int_equal(read_from(mr, memory + 20 * PAGE, 2 * PAGE), IBV_WC_SUCCESS);
	expect_counts(0, 0, 23);
	assert_int_equal(write_to(mr, memory + 20 * PAGE, 2 * PAGE), IBV_WC_SUCCESS);
	expect_counts(2, 2, 23);

	memory[30 * PAGE] = 1;
	assert_int_equal(advise(IF_RESIDENT, FLUSH, mr->lkey, memory + 30 * PAGE, 4 * PAGE), 0);
	assert_int_equal(write_to(mr, memory + 30 * PAGE, 4 * PAGE), IBV_WC_SUCCESS);
	expect_counts(2 + 3, 2, 27);
}

static void advice_for_reading_takes_the_right_to_write(void **state)
{
	char *memory = memset(map_at(NULL, SIZE), 1, SIZE);
	struct ibv_mr *mr = must_register(memory, SIZE, ON_DEMAND);

	assert_int_equal(advise(FOR_READING, FLUSH, mr->lkey, memory, 8 * PAGE), 0);
	assert_int_equal(advise(IF_RESIDENT, FLUSH, mr->lkey, memory, 3 * PAGE), 0);
	assert_int_equal(write_to(mr, memory, 8 * PAGE), IBV_WC_SUCCESS);
	expect_counts(5, 0, 11);
}

static void do_nothing(void *unused)
{
}

static void a_fork_takes_the_pages_that_the_child_would_copy(void **state)
{
	char *memory = map_at(NULL, SIZE);
	int shared = MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED;
	struct ibv_mr *mr;

	assert_ptr_equal(mmap(memory, 8 * PAGE, PROT_READ | PROT_WRITE, shared, -1, 0), memory);
	madvise(memory + 8 * PAGE, 4 * PAGE, MADV_DONTFORK);
	madvise(memory + 12 * PAGE, 2 * PAGE, MADV_WIPEONFORK);
	mr = must_register(memset(memory, 1, 20 * PAGE), SIZE, ON_DEMAND);
	expect_child_success(start_child(do_nothing, NULL));
	expect_counts(0, 6, 0);
	assert_int_equal(write_to(mr, memory, 20 * PAGE), IBV_WC_SUCCESS);
	expect_counts(6, 6, 0);
}

static void bad_advice_is_refused_and_counts_nothing(void **state)
{
	char *memory = map_at(NULL, SIZE);
	struct ibv_mr *foreign = ibv_reg_mr(ibv_alloc_pd(rig.context), memory, SIZE, ON_DEMAND);
	struct ibv_mw *window = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1);
	uint32_t key = must_register(memory, SIZE, IBV_ACCESS_ON_DEMAND)->lkey;

	for (uint32_t flags = 0; flags <= FLUSH; flags++) {
		assert_int_equal(advise(FOR_READING, flags, key + 1, memory, 1), ENOENT);
		assert_int_equal(advise(FOR_READING, flags, rig.local_mr->lkey, rig.local, 1),
				 ENOENT);
		assert_int_equal(advise(FOR_READING, flags, window->rkey, memory, 1), EINVAL);
		assert_int_equal(advise(FOR_READING, flags, foreign->lkey, memory, 1), EPERM);
		assert_int_equal(advise(FOR_WRITING, flags, key, memory, 1), EPERM);
		assert_int_equal(advise(FOR_READING, flags, key, memory, SIZE + 1),
				 flags ? EFAULT : 0);
		assert_int_equal(advise(FOR_READING, flags, key, memory - 1, 1),
				 flags ? EFAULT : 0);
		assert_int_equal(advise(3, flags, key, memory, 1), EOPNOTSUPP);
	}
	assert_int_equal(advise(FOR_READING, 2, key, memory, 1), EINVAL);
	munmap(memory, SIZE);
	assert_int_equal(advise(FOR_READING, FLUSH, key, memory, 1), EFAULT);
	expect_counts(0, 0, 0);
}

static void an_implicit_region_reaches_everything_and_shows_no_invalidations(void **state)
{
	static const char constant[] = "read-only";
	char *memory = memset(map_at(NULL, SIZE), 1, SIZE);
	struct ibv_mr *mr = must_register(NULL, SIZE_MAX, ON_DEMAND);

	assert_int_equal(write_to(mr, memory, SIZE), IBV_WC_SUCCESS);
	madvise(memory, 16 * PAGE, MADV_DONTNEED);
	assert_int_equal(write_to(mr, memory, 16 * PAGE), IBV_WC_SUCCESS);
	assert_int_equal(advise(FOR_WRITING, FLUSH, mr->lkey, memory, PAGE), 0);
	assert_int_equal(send_from(mr, constant, 1), IBV_WC_SUCCESS);
	assert_int_equal(rig.local[0], 'r');

	assert_int_equal(write_to(mr, constant, 1), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(write_to(mr, NULL, 1), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(write_to(mr, (void *)(UINTPTR_MAX - 8), 8), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(write_to(mr, (void *)(UINTPTR_MAX / 2), 8), IBV_WC_REM_ACCESS_ERR);
	expect_counts(PAGES + 16 + 1, 0, 1);
}

/* No test can count on the machine having huge pages, and the NIC takes the flag's word for it. */
static void huge_pages_fault_in_base_pages_and_are_lost_whole(void **state)
{
	size_t base_pages = PAGE / sizeof(uint64_t), huge = base_pages * PAGE;
	char *memory = map_at(NULL, 3 * huge);
	struct ibv_mr *mr;

	memory += huge - (uintptr_t)memory % huge;
	mr = must_register(memory, 2 * huge, ON_DEMAND | IBV_ACCESS_HUGETLB);
	assert_int_equal(write_to(mr, memory + huge - 1, 2), IBV_WC_SUCCESS);
	munmap(memory, huge);
	expect_counts(2 * base_pages, 1, 0);
}

static long peak_kibibytes(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

static void a_sparse_tebibyte_costs_only_what_is_touched(void **state)
{
	long before = peak_kibibytes();
	char *memory = map_at(NULL, TEBIBYTE);
	struct ibv_mr *mr;

	memory[TEBIBYTE / 2 + PAGE] = 1;
	mr = must_register(memory, TEBIBYTE, ON_DEMAND);
	for (size_t offset = 0; offset < TEBIBYTE; offset += TEBIBYTE / 16)
		assert_int_equal(write_to(mr, memory + offset, PAGE), IBV_WC_SUCCESS);
	munmap(memory, TEBIBYTE);
	expect_counts(16, 17, 0);
	assert_in_range(peak_kibibytes() - before, 0, 8192);
}

static void detaching_a_segment_loses_its_pages(void **state)
{
	int id = shmget(IPC_PRIVATE, SIZE, 0600);
	char *memory = shmat(id, NULL, 0);
	struct ibv_mr *pinned, *mr;

	assert_int_equal(shmctl(id, IPC_RMID, NULL), 0);
	pinned = must_register(memory, PAGE, ALL_RIGHTS);
	mr = must_register(memory, SIZE, ON_DEMAND);
	assert_int_equal(write_to(mr, memory, SIZE), IBV_WC_SUCCESS);
	assert_int_equal(shmdt(memory), 0);
	expect_counts(PAGES - 1, PAGES, 0);
	assert_ptr_equal(
		mmap(memory, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		memory);
	assert_int_equal(write_to(pinned, memory, PAGE), IBV_WC_REM_ACCESS_ERR);
}

static void attaching_a_segment_over_pages_loses_them(void **state)
{
	int id = shmget(IPC_PRIVATE, 3 * PAGE - 1, 0600);
	char *memory = memset(map_at(NULL, SIZE), 1, SIZE);
	struct ibv_mr *pinned = must_register(memory, SIZE, ALL_RIGHTS);

	must_register(memory, SIZE, ON_DEMAND);
	assert_ptr_equal(shmat(id, memory + PAGE, SHM_REMAP), memory + PAGE);
	assert_int_equal(shmctl(id, IPC_RMID, NULL), 0);
	assert_int_equal(write_to(pinned, memory + 3 * PAGE, 1), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(write_to(pinned, memory + 4 * PAGE, 1), IBV_WC_SUCCESS);
	expect_counts(0, 3, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_sparse_tebibyte_costs_only_what_is_touched),
		rig_test(pages_fault_once_until_they_are_discarded),
		rig_test(huge_pages_fault_in_base_pages_and_are_lost_whole),
		rig_test(every_kind_of_access_faults),
		rig_test(a_fault_takes_in_the_rest_of_a_scatter_list),
		rig_test(registration_maps_resident_pages_around_holes),
		rig_test(pages_that_were_only_read_are_replaced_by_a_write),
		rig_test(a_write_through_one_region_replaces_the_pages_of_another),
		rig_test(a_cached_file_faults_until_the_program_has_touched_it),
		rig_test(a_private_file_mapping_is_copied_by_a_write),
		rig_test(every_way_of_losing_pages_is_counted),
		rig_test(a_mapping_stays_whole_under_a_region),
		rig_test(new_memory_under_a_region_is_used_and_followed),
		rig_test(file_mappings_are_followed),
		rig_test(detaching_a_segment_loses_its_pages),
		rig_test(attaching_a_segment_over_pages_loses_them),
		rig_test(free_is_seen_through_userfaultfd),
		rig_test(advice_maps_pages_and_counts_every_time),
		rig_test(advice_for_reading_takes_the_right_to_write),
		rig_test(a_fork_takes_the_pages_that_the_child_would_copy),
		rig_test(bad_advice_is_refused_and_counts_nothing),
		rig_test(an_implicit_region_reaches_everything_and_shows_no_invalidations),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
