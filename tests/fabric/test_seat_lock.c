/* The lock that readers of counters share with the commands that change them. */
#include <pthread.h>
#include <unistd.h>

#include "nic/util/seat_lock.h"
#include "support/unit.h"

#define MORE_THAN_SEATS (LOCK_SEATS + 3)
#define READERS 3
#define WRITES 300

static struct seat_lock lock;
static atomic_uint writes, torn_reads;
static atomic_bool half_written;

static void *write_once(void *unused)
{
	seat_lock_close(&lock);
	half_written = true;
	for (int i = 0; i < 20; i++)
		cpu_relax();
	writes++;
	half_written = false;
	seat_lock_open(&lock);
	return NULL;
}

static void *read_until_all_is_written(void *unused)
{
	while (writes < WRITES) {
		struct seat *seat = seat_take(&lock);

		torn_reads += half_written;
		seat_leave(&lock, seat);
	}
	return NULL;
}

static void readers_never_see_half_a_write(void **state)
{
	pthread_t readers[READERS];

	writes = 0;
	for (int i = 0; i < READERS; i++)
		assert_int_equal(pthread_create(&readers[i], NULL, read_until_all_is_written, NULL),
				 0);
	while (writes < WRITES)
		write_once(NULL);
	for (int i = 0; i < READERS; i++)
		pthread_join(readers[i], NULL);
	assert_int_equal(torn_reads, 0);
}

/* The last to leave have no seat of their own. */
static void a_writer_waits_for_every_reader_and_keeps_none_out(void **state)
{
	struct seat *seats[MORE_THAN_SEATS];
	pthread_t writer;

	writes = 0;
	seats[0] = seat_take(&lock);
	assert_int_equal(pthread_create(&writer, NULL, write_once, NULL), 0);
	usleep(1000);
	for (int i = 1; i < MORE_THAN_SEATS; i++)
		seats[i] = seat_take(&lock);
	for (int i = 0; i < MORE_THAN_SEATS; i++) {
		usleep(200);
		assert_int_equal(writes, 0);
		seat_leave(&lock, seats[i]);
	}
	pthread_join(writer, NULL);
	assert_int_equal(writes, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(readers_never_see_half_a_write),
		cmocka_unit_test(a_writer_waits_for_every_reader_and_keeps_none_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
