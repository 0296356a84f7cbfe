/* Watching mappings while other threads change them. */
#include <linux/userfaultfd.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "nic/engine/memory/userfault.h"
#include "support/unit.h"

long __real_syscall(long number, ...);
long __wrap_syscall(long number, ...);

static void *goes_before_registration;
static unsigned int registrations;

/* Like libc's, it reads six arguments however few there are. */
__attribute__((no_sanitize_address)) long __wrap_syscall(long number, ...)
{
	va_list list;
	long arguments[6];

	va_start(list, number);
	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_ioctl && arguments[1] == (long)UFFDIO_REGISTER) {
		if (goes_before_registration)
			munmap(goes_before_registration, getpagesize());
		goes_before_registration = NULL;
		registrations++;
	}
	return __real_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
			      arguments[4], arguments[5]);
}

static char *map(void *address, size_t size)
{
	return mmap(address, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
}

/* The kernel merges the mappings of unrelated buffers, which their threads free when they like. */
static void a_part_that_went_unheard_does_not_pass_for_watched(void **state)
{
	size_t page = getpagesize();
	char *memory = map(NULL, 2 * page), *neighbour = memory + page;

	assert_int_equal(userfault_open(), 0);
	goes_before_registration = neighbour;
	userfault_watch(range_of_pages((uintptr_t)memory, page));

	registrations = 0;
	userfault_watch(range_of_pages((uintptr_t)map(neighbour, page), page));
	assert_int_not_equal(registrations, 0);
	userfault_close();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_part_that_went_unheard_does_not_pass_for_watched),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
