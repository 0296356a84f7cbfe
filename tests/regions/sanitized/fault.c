/* Built with AddressSanitizer: makes the NIC fault, and then faults itself or leaves. */
#include <stdio.h>

#include "regions/rig.h"

int main(int argc, char **argv)
{
	char *memory = map_at(NULL, PAGE);
	struct ibv_mr *mr;

	rig_open(NULL);
	mr = must_register(memory, PAGE, ALL_RIGHTS);
	mprotect(memory, PAGE, PROT_NONE);
	puts(ibv_wc_status_str(send_from(mr, memory, PAGE)));
	puts(ibv_wc_status_str(write_to(mr, memory, PAGE)));
	fflush(stdout);
	return argc > 1 ? ibv_dereg_mr(mr) : *(volatile char *)memory;
}
