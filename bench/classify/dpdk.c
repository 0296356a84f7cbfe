/* DPDK's environment: no devices, huge pages, files or sockets, and the widest vectors. */
#include <err.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_malloc.h>
#include <sched.h>
#include <stdio.h>

#include "contender.h"

void dpdk_start(void)
{
	char core[32];
	char *arguments[] = { "classify",
			      core,
			      "--no-huge",
			      "-m2048",
			      "--no-pci",
			      "--no-shconf",
			      "--no-telemetry",
			      "--log-level=*:error",
			      "--force-max-simd-bitwidth=512" };

	snprintf(core, sizeof(core), "--lcores=0@%d", sched_getcpu());
	if (rte_eal_init(RTE_DIM(arguments), arguments) < 0)
		errx(1, "cannot start DPDK: %s", rte_strerror(rte_errno));
}

size_t dpdk_heap_in_use(void)
{
	struct rte_malloc_socket_stats stats;

	if (rte_malloc_get_socket_stats(0, &stats))
		errx(1, "cannot read the size of DPDK's heap");
	return stats.heap_allocsz_bytes;
}
