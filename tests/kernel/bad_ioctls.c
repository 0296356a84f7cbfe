/*
 * bad_ioctls DRIVER_ID: sends malformed uverbs ioctls to the first device, and prints the errno of
 * each. None depends on the driver, so all RDMA devices should print the same.
 */
#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#define MAX_ATTRS 255
#define NO_HANDLE 9999

union message {
	struct ib_uverbs_ioctl_hdr header;
	char bytes[sizeof(struct ib_uverbs_ioctl_hdr) + MAX_ATTRS * sizeof(struct ib_uverbs_attr)];
};

static int fd;
static uint32_t driver_id;
static union message message;
static struct ib_uverbs_ioctl_hdr *const header = &message.header;
static uint64_t output[128];

static void start(uint16_t object, uint16_t method)
{
	memset(&message, 0, sizeof(message));
	header->length = sizeof(*header);
	header->object_id = object;
	header->method_id = method;
	header->driver_id = driver_id;
}

static struct ib_uverbs_attr *add(uint16_t id, uint16_t length, uint64_t data)
{
	struct ib_uverbs_attr *attr = &header->attrs[header->num_attrs++];

	*attr = (struct ib_uverbs_attr){ id, length, UVERBS_ATTR_F_MANDATORY, .data = data };
	header->length += sizeof(*attr);
	return attr;
}

static void report(const char *what, int result)
{
	printf("ioctl, %s: %s\n", what, result ? strerror(errno) : "success");
}

static void send_as(const char *what)
{
	report(what, ioctl(fd, RDMA_VERBS_IOCTL, &message));
}

/* A good request, for each case to spoil. */
static struct ib_uverbs_attr *query_port(void)
{
	start(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT);
	add(UVERBS_ATTR_QUERY_PORT_PORT_NUM, 8, 1);
	add(UVERBS_ATTR_QUERY_PORT_RESP, sizeof(struct ib_uverbs_query_port_resp_ex),
	    (uintptr_t)output);
	return header->attrs;
}

static void try_headers(void)
{
	query_port();
	send_as("a good request");
	report("another request number", ioctl(fd, RDMA_VERBS_IOCTL + 1, &message));
	report("no header", ioctl(fd, RDMA_VERBS_IOCTL, NULL));
	header->length--;
	send_as("a wrong length");
	query_port();
	header->reserved1 = 1;
	send_as("reserved1");
	header->length = 0;
	send_as("a wrong length and reserved1");
	query_port();
	header->reserved2 = 1;
	send_as("reserved2");
	header->driver_id++;
	send_as("reserved2 and another driver");
	header->reserved2 = 0;
	send_as("another driver");
	header->object_id = 999;
	send_as("another driver and an unknown object");
	start(999, 0);
	send_as("an unknown object");
	start(UVERBS_OBJECT_DEVICE, 999);
	send_as("an unknown method");
	start(0xf000, 0xf000);
	send_as("an unknown namespace");

	query_port();
	while (header->num_attrs < 254)
		add(30, 0, 0)->flags = 0;
	send_as("a page of attributes");
	add(30, 0, 0)->flags = 0;
	send_as("more than a page");
}

static void try_attributes(void)
{
	query_port();
	add(30, 0, 0);
	send_as("an unknown mandatory attribute");
	query_port();
	add(UVERBS_ATTR_QUERY_PORT_PORT_NUM, 8, 1);
	send_as("a repeated attribute");
	start(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT);
	send_as("missing attributes");
	query_port()[0].len = 4;
	send_as("a short constant");
	add(30, 0, 0);
	send_as("the first failure wins");
	query_port()[0].len = 16;
	send_as("a long constant");
	query_port()[0].attr_data.reserved = 1;
	send_as("an attribute's reserved field");
	query_port()[0].flags |= 0x80;
	send_as("an unknown attribute flag");
	query_port()[0].data = 0;
	send_as("port 0");
	query_port()[0].data = 9;
	send_as("port 9");
	query_port()[0].data = 0x101;
	send_as("a port that is too large for its type");
	query_port()[1].len = 8;
	send_as("a short output");
	query_port()[1].data = 0;
	send_as("a null output");
}

static void query_gid(const char *what, uint64_t index, uint16_t flags_length, uint64_t flags)
{
	start(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY);
	add(UVERBS_ATTR_QUERY_GID_ENTRY_PORT, 8, 1);
	add(UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX, 8, index);
	add(UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS, flags_length, flags);
	add(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, sizeof(struct ib_uverbs_gid_entry),
	    (uintptr_t)output);
	send_as(what);
}

static void destroy_pd(const char *what, uint16_t length, uint64_t handle)
{
	start(UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY);
	add(UVERBS_ATTR_DESTROY_PD_HANDLE, length, handle);
	send_as(what);
}

static void try_handles(const struct ibv_pd *busy, const struct ibv_cq *cq)
{
	destroy_pd("an unknown handle", 0, NO_HANDLE);
	destroy_pd("a negative handle", 0, UINT64_MAX);
	destroy_pd("a handle beyond 32 bits", 0, UINT64_C(1) << 32 | busy->handle);
	destroy_pd("a handle with a length", 4, busy->handle);
	destroy_pd("a handle of another type", 0, cq->handle);
	destroy_pd("an object in use", 0, busy->handle);
	start(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY);
	add(UVERBS_ATTR_DESTROY_CQ_HANDLE, 0, cq->handle);
	send_as("a destroy without its response");
	start(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE);
	add(UVERBS_ATTR_CREATE_CQ_HANDLE, 0, 0);
	send_as("a create with only its handle");
	add(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, 0, 999);
	send_as("a descriptor that is not open");
	header->attrs[1].data = 1;
	send_as("a descriptor of another kind");
}

static void invoke(const char *what, uint32_t command, const void *in, uint16_t in_size,
		   uint16_t out_size)
{
	uint64_t data = (uintptr_t)in;

	if (in_size <= sizeof(data))
		memcpy(&data, in, sizeof(data));
	start(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE);
	add(UVERBS_ATTR_WRITE_CMD, 8, command);
	add(UVERBS_ATTR_CORE_IN, in_size, data);
	add(UVERBS_ATTR_CORE_OUT, out_size, (uintptr_t)output);
	send_as(what);
}

static void try_write_commands(const struct ibv_pd *pd)
{
	const uint32_t query = IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE;
	const uint16_t mr_size = sizeof(struct ib_uverbs_reg_mr_resp);
	struct ib_uverbs_reg_mr mr = { .start = 4096, .hca_va = 4096, .length = 1 };
	const uint64_t zeros[4] = { 0 }, tail[4] = { [3] = 1 }, mask[4] = { 1 };

	invoke("an unknown write command", 120, zeros, 8, 8);
	invoke("unknown bits in a write command", 0x10000 | IB_USER_VERBS_CMD_ALLOC_PD, zeros, 8,
	       8);
	invoke("a short request", IB_USER_VERBS_CMD_REG_MR, zeros, 16, mr_size);
	invoke("a short response", IB_USER_VERBS_CMD_REG_MR, &mr, sizeof(mr), 4);
	invoke("a null request", IB_USER_VERBS_CMD_REG_MR, NULL, sizeof(mr), mr_size);
	invoke("a tail of zeros", query, zeros, sizeof(zeros), sizeof(output));
	invoke("a tail that is not zero", query, tail, sizeof(tail), sizeof(output));
	invoke("an unknown comp_mask", query, mask, 8, sizeof(output));

	mr.pd_handle = NO_HANDLE;
	invoke("a region in an unknown PD", IB_USER_VERBS_CMD_REG_MR, &mr, sizeof(mr), mr_size);
	mr.pd_handle = pd->handle;
	invoke("a region of unmapped memory", IB_USER_VERBS_CMD_REG_MR, &mr, sizeof(mr), mr_size);
	mr.access_flags = IBV_ACCESS_REMOTE_WRITE;
	invoke("remote write without local", IB_USER_VERBS_CMD_REG_MR, &mr, sizeof(mr), mr_size);
	mr.access_flags = 1 << 19;
	invoke("an unknown access flag", IB_USER_VERBS_CMD_REG_MR, &mr, sizeof(mr), mr_size);
	mr.access_flags = 0;
	mr.hca_va++;
	invoke("two offsets in the page", IB_USER_VERBS_CMD_REG_MR, &mr, sizeof(mr), mr_size);
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	struct ibv_cq *cq = pd ? ibv_create_cq(context, 1, NULL, NULL, 0) : NULL;

	if (argc != 2 || !cq || !ibv_reg_mr_iova2(pd, output, 1, (uintptr_t)output, 0)) {
		perror("bad_ioctls: setting up");
		return EXIT_FAILURE;
	}
	fd = context->cmd_fd;
	driver_id = strtoul(argv[1], NULL, 10);

	try_headers();
	try_attributes();
	query_gid("flags of four bytes", 0, 4, 0);
	query_gid("flags of two bytes", 0, 2, 0);
	query_gid("an unknown flag", 0, 4, 1);
	query_gid("an empty GID", 7, 4, 0);
	query_gid("a GID beyond the table", 100000, 4, 0);
	try_handles(pd, cq);
	try_write_commands(pd);
	return EXIT_SUCCESS;
}
