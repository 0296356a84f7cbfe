/*
 * Counts UDP ports 1 to 100 with DPDK's rte_flow. Twice, it runs a command that makes traffic,
 * and then reads and resets each rule's counter.
 *
 *   rtally run -- dpdk_count --no-huge -m 256 -a 0000:7f:00.0,dv_flow_en=0 -- rtally replay FILE
 */
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_flow.h>

#define PORT 0
#define RULES 100
#define ROUNDS 2
#define DESCRIPTORS 256

static void start_port(void)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"frames", 4 * DESCRIPTORS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);

	if (!pool || rte_eth_dev_configure(PORT, 1, 0, &(struct rte_eth_conf){ 0 }) ||
	    rte_eth_rx_queue_setup(PORT, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL, pool) ||
	    rte_eth_dev_start(PORT))
		rte_exit(EXIT_FAILURE, "cannot start the port\n");
}

static struct rte_flow *add_rule(uint16_t udp_port)
{
	const struct rte_flow_item_udp value = { .hdr.dst_port = rte_cpu_to_be_16(udp_port) };
	const struct rte_flow_item_udp mask = { .hdr.dst_port = UINT16_MAX };
	const struct rte_flow_item pattern[] = {
		{ .type = RTE_FLOW_ITEM_TYPE_ETH },
		{ .type = RTE_FLOW_ITEM_TYPE_IPV4 },
		{ .type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &value, .mask = &mask },
		{ .type = RTE_FLOW_ITEM_TYPE_END },
	};
	const struct rte_flow_action count_and_drop[] = {
		{ .type = RTE_FLOW_ACTION_TYPE_COUNT },
		{ .type = RTE_FLOW_ACTION_TYPE_DROP },
		{ .type = RTE_FLOW_ACTION_TYPE_END },
	};
	struct rte_flow_error error;
	struct rte_flow *flow = rte_flow_create(PORT, &(struct rte_flow_attr){ .ingress = 1 },
						pattern, count_and_drop, &error);

	if (!flow)
		rte_exit(EXIT_FAILURE, "cannot add a rule: %s\n", error.message);
	return flow;
}

static struct rte_flow_query_count read_and_reset(struct rte_flow *flow)
{
	const struct rte_flow_action query[] = {
		{ .type = RTE_FLOW_ACTION_TYPE_COUNT },
		{ .type = RTE_FLOW_ACTION_TYPE_END },
	};
	struct rte_flow_query_count count = { .reset = 1 };
	struct rte_flow_error error;

	if (rte_flow_query(PORT, flow, query, &count, &error))
		rte_exit(EXIT_FAILURE, "cannot read a counter: %s\n", error.message);
	return count;
}

static void run(char **command)
{
	pid_t child;
	int status;

	fflush(stdout);
	if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) ||
	    waitpid(child, &status, 0) != child || status)
		rte_exit(EXIT_FAILURE, "%s failed\n", command[0]);
}

int main(int argc, char **argv)
{
	struct rte_flow *flows[RULES];
	int used = rte_eal_init(argc, argv);

	if (used < 0 || used + 1 >= argc)
		rte_exit(EXIT_FAILURE, "usage: dpdk_count EAL_OPTION... -- COMMAND...\n");
	start_port();
	for (int i = 0; i < RULES; i++)
		flows[i] = add_rule(i + 1);

	for (int round = 1; round <= ROUNDS; round++) {
		run(argv + used + 1);
		for (int i = 0; i < RULES; i++) {
			struct rte_flow_query_count count = read_and_reset(flows[i]);

			printf("round %d: port %d: %" PRIu64 " packets, %" PRIu64 " bytes\n", round,
			       i + 1, count.hits, count.bytes);
		}
	}

	/* Not closed: DPDK 22.11 would take a reset counter's byte count for a pointer, and crash.
	 */
	return rte_eth_dev_stop(PORT) ? EXIT_FAILURE : EXIT_SUCCESS;
}
