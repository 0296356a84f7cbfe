/* Binds QPs to counter sets, by hand or by a port's auto mode. */
#include <rtally.h>

#include "lib/error.h"
#include "lib/stats/nldev.h"

#include <errno.h>
#include <string.h>

struct change {
	enum rdma_nldev_command command;
	const char *invalid; /* what EINVAL can mean */
	/* Ends at the first of type 0. */
	struct {
		uint16_t type;
		uint32_t value;
	} attributes[4];
};

static void read_set(struct attributes reply, void *set)
{
	attribute_number(reply, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, set);
}

static const char *reason(const struct change *change, int err)
{
	switch (err) {
	case ENODEV:
		return "there is no such RDMA device";
	case EPERM:
		return "changing QP counters needs CAP_NET_ADMIN";
	case EOPNOTSUPP:
		return "the device has no QP counters";
	case EBUSY:
		return "QPs are still bound to counter sets; unbind or destroy them first";
	case ENOENT:
		return "there is no such QP or counter set";
	case EINVAL:
		return change->invalid;
	case ENOMEM:
		/* The kernel gives this for whatever keeps it from making and binding a set. */
		return "the device has no QP counters to give, or the QP is already bound";
	default:
		return strerror(err);
	}
}

static int apply(const char *device, uint32_t port, const struct change *change, uint64_t *set)
{
	struct nlmsghdr *request;
	struct nldev *nldev;
	uint32_t index;
	int err = nldev_connect(&nldev);

	/* RDMA netlink comes with the first driver. */
	if (err == EPROTONOSUPPORT)
		err = ENODEV;
	if (!err)
		err = nldev_find_device(nldev, device, &index);
	if (!err) {
		request = nldev_start(nldev, change->command, NLM_F_ACK, index);
		mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_PORT_INDEX, port);
		mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_STAT_RES, RDMA_NLDEV_ATTR_RES_QP);
		for (size_t i = 0; change->attributes[i].type; i++)
			mnl_attr_put_u32(request, change->attributes[i].type,
					 change->attributes[i].value);
		err = nldev_exchange(nldev, set ? read_set : NULL, set);
	}
	nldev_close(nldev);
	return err ? error_set(err, "%s/%u: %s", device, port, reason(change, err)) : 0;
}

_Static_assert((int)RTALLY_AUTO_BY_TYPE == RDMA_COUNTER_MASK_QP_TYPE &&
		       (int)RTALLY_AUTO_BY_PID == RDMA_COUNTER_MASK_PID,
	       "the mask goes to the kernel, and comes back, as it is");

int rtally_qp_set_auto(const char *device, uint32_t port, unsigned int by)
{
	struct change change = {
		RDMA_NLDEV_CMD_STAT_SET,
		"there is no such port, or the kernel cannot group QPs that way",
		{ { RDMA_NLDEV_ATTR_STAT_MODE, RDMA_COUNTER_MODE_AUTO },
		  { RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK, by } },
	};

	return apply(device, port, &change, NULL);
}

int rtally_qp_set_create(const char *device, uint32_t port, uint32_t qp, uint32_t *set)
{
	struct change change = {
		RDMA_NLDEV_CMD_STAT_SET,
		"the port is in auto mode, or is not the QP's",
		{ { RDMA_NLDEV_ATTR_STAT_MODE, RDMA_COUNTER_MODE_MANUAL },
		  { RDMA_NLDEV_ATTR_RES_LQPN, qp } },
	};
	uint64_t made = UINT64_MAX;
	int err = apply(device, port, &change, &made);

	if (err)
		return err;
	if (made > UINT32_MAX)
		return error_set(EPROTO, "%s/%u: the kernel did not name the new set", device,
				 port);
	*set = made;
	return 0;
}

static int change_binding(enum rdma_nldev_command command, const char *device, uint32_t port,
			  uint32_t qp, uint32_t set)
{
	struct change change = {
		command,
		command == RDMA_NLDEV_CMD_STAT_SET
			? "the port is in auto mode or is not the QP's, or the QP is already bound"
			: "the port is in auto mode, or the QP is not bound to that set",
		{ { RDMA_NLDEV_ATTR_STAT_MODE, RDMA_COUNTER_MODE_MANUAL },
		  { RDMA_NLDEV_ATTR_RES_LQPN, qp },
		  { RDMA_NLDEV_ATTR_STAT_COUNTER_ID, set } },
	};

	return apply(device, port, &change, NULL);
}

int rtally_qp_set_bind(const char *device, uint32_t port, uint32_t qp, uint32_t set)
{
	return change_binding(RDMA_NLDEV_CMD_STAT_SET, device, port, qp, set);
}

int rtally_qp_set_unbind(const char *device, uint32_t port, uint32_t qp, uint32_t set)
{
	return change_binding(RDMA_NLDEV_CMD_STAT_DEL, device, port, qp, set);
}
