/*
 * Sends malformed RDMA netlink requests about the first device, and prints the errno of each.
 * None depends on the driver, so all RDMA devices should print the same.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/stats/nldev.h"
#include "nic/abi/nldev/uapi.h"

#define THE_DEVICE UINT32_MAX /* stands for its index */
#define NOTHING 999999

#define U32(name, value) RDMA_NLDEV_ATTR_##name, 4, value
#define DEVICE U32(DEV_INDEX, THE_DEVICE)
#define PORT(number) U32(PORT_INDEX, number)
#define OF_QPS U32(STAT_RES, RDMA_NLDEV_ATTR_RES_QP)
#define OF_MRS U32(STAT_RES, RDMA_NLDEV_ATTR_RES_MR)
#define AUTO U32(STAT_MODE, RDMA_COUNTER_MODE_AUTO)
#define MANUAL U32(STAT_MODE, RDMA_COUNTER_MODE_MANUAL)

#define ONE(command) RDMA_NLDEV_CMD_##command, NLM_F_ACK
#define DUMP(command) RDMA_NLDEV_CMD_##command, NLM_F_DUMP

static const struct request {
	const char *what;
	int command;
	uint16_t flags;
	/* A type, a length and a value for each attribute, until a type of 0. */
	uint32_t attributes[3 * 7];
} requests[] = {
	{ "a good request", ONE(GET), { DEVICE } },
	{ "an unknown command", 200, NLM_F_ACK, { DEVICE } },
	{ "command 0", ONE(UNSPEC), { DEVICE } },
	{ "no device", ONE(GET), { 0 } },
	{ "an unknown device", ONE(GET), { U32(DEV_INDEX, NOTHING) } },
	{ "a short index", ONE(GET), { RDMA_NLDEV_ATTR_DEV_INDEX, 2, THE_DEVICE } },
	{ "a long index", ONE(GET), { RDMA_NLDEV_ATTR_DEV_INDEX, 8, THE_DEVICE } },
	{ "an unknown attribute", ONE(GET), { DEVICE, 1000, 4, 0 } },
	{ "a short attribute that is not needed",
	  ONE(GET),
	  { DEVICE, RDMA_NLDEV_ATTR_RES_LQPN, 1 } },
	{ "the last of two indexes", ONE(GET), { DEVICE, U32(DEV_INDEX, NOTHING) } },
	{ "a dump of what has none", DUMP(GET_CHARDEV), { DEVICE } },
	{ "a character device without its type", ONE(GET_CHARDEV), { DEVICE } },
	{ "no port", ONE(PORT_GET), { DEVICE } },
	{ "port 0", ONE(PORT_GET), { DEVICE, PORT(0) } },
	{ "port 9", ONE(PORT_GET), { DEVICE, PORT(9) } },
	{ "the ports of no device", DUMP(PORT_GET), { 0 } },
	{ "the summary of no device", ONE(RES_GET), { 0 } },

	{ "the QPs of no device", DUMP(RES_QP_GET), { 0 } },
	{ "the QPs of an unknown device", DUMP(RES_QP_GET), { U32(DEV_INDEX, NOTHING) } },
	{ "the QPs of port 9", DUMP(RES_QP_GET), { DEVICE, PORT(9) } },
	{ "a QP without its number", ONE(RES_QP_GET), { DEVICE, PORT(1) } },
	{ "a QP without its port", ONE(RES_QP_GET), { DEVICE, U32(RES_LQPN, NOTHING) } },
	{ "an unknown QP", ONE(RES_QP_GET), { DEVICE, PORT(1), U32(RES_LQPN, NOTHING) } },
	{ "an unknown region", ONE(RES_MR_GET), { DEVICE, U32(RES_MRN, NOTHING) } },
	{ "a region with a port", ONE(RES_MR_GET), { DEVICE, PORT(1), U32(RES_MRN, NOTHING) } },
	{ "an unknown CQ", ONE(RES_CQ_GET), { DEVICE, U32(RES_CQN, NOTHING) } },
	{ "an unknown PD", ONE(RES_PD_GET), { DEVICE, U32(RES_PDN, NOTHING) } },
	{ "an unknown context", ONE(RES_CTX_GET), { DEVICE, U32(RES_CTXN, NOTHING) } },
	{ "an unknown SRQ", ONE(RES_SRQ_GET), { DEVICE, U32(RES_SRQN, NOTHING) } },
	{ "an unknown CM id", ONE(RES_CM_ID_GET), { DEVICE, PORT(1), U32(RES_CM_IDN, NOTHING) } },

	{ "a port's counters", ONE(STAT_GET), { DEVICE, PORT(1) } },
	{ "the counters of no port", ONE(STAT_GET), { DEVICE } },
	{ "the counters of port 9", ONE(STAT_GET), { DEVICE, PORT(9) } },
	{ "statistics of an unknown kind", ONE(STAT_GET), { DEVICE, PORT(1), U32(STAT_RES, 1) } },
	{ "a dump of no kind", DUMP(STAT_GET), { DEVICE } },
	{ "a dump of an unknown kind", DUMP(STAT_GET), { DEVICE, U32(STAT_RES, 1) } },
	{ "a dump of no device", DUMP(STAT_GET), { OF_MRS } },
	{ "the statistics of no region", ONE(STAT_GET), { DEVICE, OF_MRS } },
	{ "those of an unknown region", ONE(STAT_GET), { DEVICE, OF_MRS, U32(RES_MRN, NOTHING) } },
	{ "neither a mode nor a set", ONE(STAT_GET), { DEVICE, PORT(1), OF_QPS } },
	{ "the mode of port 9", ONE(STAT_GET), { DEVICE, PORT(9), OF_QPS, AUTO } },
	{ "an unknown set",
	  ONE(STAT_GET),
	  { DEVICE, PORT(1), OF_QPS, U32(STAT_COUNTER_ID, NOTHING) } },
	{ "the status of no port", ONE(STAT_GET_STATUS), { DEVICE } },
	{ "the status of port 9", ONE(STAT_GET_STATUS), { DEVICE, PORT(9) } },

	{ "auto mode off", ONE(STAT_SET), { DEVICE, PORT(1), OF_QPS, AUTO } },
	{ "setting nothing", ONE(STAT_SET), { DEVICE, PORT(1) } },
	{ "setting no port", ONE(STAT_SET), { DEVICE, OF_QPS, AUTO } },
	{ "setting port 9", ONE(STAT_SET), { DEVICE, PORT(9), OF_QPS, AUTO } },
	{ "a mode of no kind", ONE(STAT_SET), { DEVICE, PORT(1), AUTO } },
	{ "a mode for regions", ONE(STAT_SET), { DEVICE, PORT(1), OF_MRS, AUTO } },
	{ "an unknown mask",
	  ONE(STAT_SET),
	  { DEVICE, PORT(1), OF_QPS, AUTO, U32(STAT_AUTO_MODE_MASK, 4) } },
	{ "setting an unknown attribute",
	  ONE(STAT_SET),
	  { DEVICE, PORT(1), OF_QPS, AUTO, 1000, 4 } },
	{ "setting a long port",
	  ONE(STAT_SET),
	  { DEVICE, RDMA_NLDEV_ATTR_PORT_INDEX, 8, 1, OF_QPS, AUTO } },
	{ "binding no QP", ONE(STAT_SET), { DEVICE, PORT(1), OF_QPS, MANUAL } },
	{ "binding an unknown QP",
	  ONE(STAT_SET),
	  { DEVICE, PORT(1), OF_QPS, MANUAL, U32(RES_LQPN, NOTHING) } },
	{ "unbinding from no set",
	  ONE(STAT_DEL),
	  { DEVICE, PORT(1), OF_QPS, U32(RES_LQPN, NOTHING) } },
	{ "unbinding an unknown QP",
	  ONE(STAT_DEL),
	  { DEVICE, PORT(1), OF_QPS, U32(RES_LQPN, NOTHING), U32(STAT_COUNTER_ID, 1) } },
};

static int send_request(struct nldev *nldev, const struct request *request)
{
	struct nlmsghdr *message = nldev_start(nldev, request->command, request->flags, 0);

	message->nlmsg_len = MNL_NLMSG_HDRLEN;
	for (const uint32_t *attribute = request->attributes; *attribute; attribute += 3) {
		uint32_t value[2] = { attribute[2] };

		if (value[0] == THE_DEVICE)
			value[0] = nldev->devices[0].index;
		mnl_attr_put(message, attribute[0], attribute[1], value);
	}
	return nldev_exchange(nldev, NULL, NULL);
}

int main(void)
{
	struct nldev *nldev;

	if (nldev_connect(&nldev) || !nldev->device_count) {
		fputs("bad_netlink: no RDMA device\n", stderr);
		return EXIT_FAILURE;
	}
	for (size_t i = 0; i < sizeof(requests) / sizeof(*requests); i++) {
		int err = send_request(nldev, &requests[i]);

		printf("netlink, %s: %s\n", requests[i].what, err ? strerror(err) : "success");
	}
	nldev_close(nldev);
	return EXIT_SUCCESS;
}
