/*
 * Commands written to two rdma_cm channels, whose ids can connect to each other. Handles count
 * from the first that the input makes. Every pointer is made valid or left NULL.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/harness.h"
#include "nic/control.h"
#include "nic/core/cm/cm.h"
#include "nic/util/macros.h"
#include "support/process.h"

#define DEVICES 2
#define MAX_COMMANDS 256
#define PORT_NUMBER 7471
#define COMMAND(name) RDMA_USER_CM_CMD_##name

/* The last is no channel, which a migration has to notice. */
enum {
	SERVER,
	CLIENT,
	STRANGER,
	FILES
};

struct command {
	struct rdma_ucm_cmd_hdr header;
	union {
		struct rdma_ucm_create_id create_id;
		struct rdma_ucm_destroy_id destroy_id;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_resolve_route resolve_route;
		struct rdma_ucm_query query;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_disconnect disconnect;
		struct rdma_ucm_init_qp_attr init_qp_attr;
		struct rdma_ucm_get_event get_event;
		struct rdma_ucm_set_option set_option;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_join_ip_mcast join_ip_mcast;
		struct rdma_ucm_migrate_id migrate_id;
	};
};

#define SIZE(name) sizeof(struct rdma_ucm_##name)
#define AT(name, field) (SIZE(cmd_hdr) + offsetof(struct rdma_ucm_##name, field))

/* A command's size, and where it has an id's handle and a pointer; 0 for none. */
static const struct layout {
	uint16_t size, id, pointer;
} layouts[] = {
	[COMMAND(CREATE_ID)] = { SIZE(create_id), 0, AT(create_id, response) },
	[COMMAND(DESTROY_ID)] = { SIZE(destroy_id), AT(destroy_id, id), AT(destroy_id, response) },
	[COMMAND(BIND_IP)] = { SIZE(bind_ip), AT(bind_ip, id), 0 },
	[COMMAND(RESOLVE_IP)] = { SIZE(resolve_ip), AT(resolve_ip, id), 0 },
	[COMMAND(RESOLVE_ROUTE)] = { SIZE(resolve_route), AT(resolve_route, id), 0 },
	[COMMAND(QUERY_ROUTE)] = { SIZE(query), AT(query, id), AT(query, response) },
	[COMMAND(CONNECT)] = { SIZE(connect), AT(connect, id), 0 },
	[COMMAND(LISTEN)] = { SIZE(listen), AT(listen, id), 0 },
	[COMMAND(ACCEPT)] = { SIZE(accept), AT(accept, id), 0 },
	[COMMAND(REJECT)] = { SIZE(reject), AT(reject, id), 0 },
	[COMMAND(DISCONNECT)] = { SIZE(disconnect), AT(disconnect, id), 0 },
	[COMMAND(INIT_QP_ATTR)] = { SIZE(init_qp_attr), AT(init_qp_attr, id),
				    AT(init_qp_attr, response) },
	[COMMAND(GET_EVENT)] = { SIZE(get_event), 0, AT(get_event, response) },
	[COMMAND(SET_OPTION)] = { SIZE(set_option), AT(set_option, id), AT(set_option, optval) },
	[COMMAND(NOTIFY)] = { SIZE(notify), AT(notify, id), 0 },
	[COMMAND(JOIN_IP_MCAST)] = { SIZE(join_ip_mcast), AT(join_ip_mcast, id),
				     AT(join_ip_mcast, response) },
	[COMMAND(LEAVE_MCAST)] = { SIZE(destroy_id), 0, AT(destroy_id, response) },
	[COMMAND(MIGRATE_ID)] = { SIZE(migrate_id), AT(migrate_id, id), AT(migrate_id, response) },
};

static int files[FILES];
static int lasting_channel; /* keeps the NIC's threads from ending after each input */
static uint32_t first_id, first_group, next_group;

static int open_channel(void)
{
	int fd = open("/dev/infiniband/rdma_cm", O_RDWR);

	require(fd >= 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0);
	return fd;
}

static void put(uint8_t file, uint32_t id, struct command command)
{
	const struct layout *layout = &layouts[command.header.cmd];

	command.header.in = layout->size;
	command.header.out = MAX(SIZE(query_route_resp), SIZE(event_resp));
	if (layout->id)
		memcpy((char *)&command + layout->id, &id, sizeof(id));
	if (layout->pointer)
		((char *)&command)[layout->pointer] = 1;
	seed_put_byte(file);
	seed_put_chunk(&command, sizeof(command.header) + layout->size);
}

#define PUT(file, name, id, ...)                                                                   \
	put(file, id, (struct command){ .header.cmd = COMMAND(name), __VA_ARGS__ })

static struct sockaddr_in6 address_for(const char *text)
{
	union ip_address address = { .v4 = { .sin_family = AF_INET,
					     .sin_port = htons(PORT_NUMBER) } };

	if (inet_pton(AF_INET, text, &address.v4.sin_addr) != 1) {
		address.v6.sin6_family = AF_INET6;
		require(inet_pton(AF_INET6, text, &address.v6.sin6_addr) == 1);
	}
	return address.v6;
}

/* The ids of a seed, in the order in which they are made. */
enum {
	LISTENER,
	ACTIVE,
	PASSIVE,
	RIVAL
};

struct scene {
	uint16_t space;
	uint8_t server_type, client_type;
	const char *listener, *destination;
};

static const struct rdma_ucm_conn_param terms = {
	.qp_num = 17, .private_data_len = 8, .initiator_depth = 1, .retry_count = 7, .valid = true
};

static void put_request(const struct scene *scene)
{
	PUT(SERVER, CREATE_ID, 0,
	    .create_id = { .uid = 1, .ps = scene->space, .qp_type = scene->server_type });
	PUT(SERVER, SET_OPTION, LISTENER,
	    .set_option = { .optname = RDMA_OPTION_ID_REUSEADDR, .optlen = sizeof(int) });
	PUT(SERVER, BIND_IP, LISTENER, .bind_ip.addr = address_for(scene->listener));
	PUT(SERVER, LISTEN, LISTENER);
	PUT(CLIENT, CREATE_ID, 0,
	    .create_id = { .uid = 2, .ps = scene->space, .qp_type = scene->client_type });
	PUT(CLIENT, SET_OPTION, ACTIVE,
	    .set_option = { .optname = RDMA_OPTION_ID_ACK_TIMEOUT, .optlen = 1 });
	PUT(CLIENT, RESOLVE_IP, ACTIVE, .resolve_ip.dst_addr = address_for(scene->destination));
	PUT(CLIENT, RESOLVE_ROUTE, ACTIVE, .resolve_route.timeout_ms = 1);
	PUT(CLIENT, QUERY_ROUTE, ACTIVE);
	PUT(CLIENT, CONNECT, ACTIVE, .connect.conn_param = terms);
}

static void put_connection(void)
{
	PUT(SERVER, GET_EVENT, 0);
	for (uint32_t state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		PUT(SERVER, INIT_QP_ATTR, PASSIVE, .init_qp_attr.qp_state = state);
	PUT(SERVER, ACCEPT, PASSIVE, .accept = { .uid = 3, .conn_param = terms });
	PUT(SERVER, NOTIFY, PASSIVE, .notify.event = IBV_EVENT_COMM_EST);
	PUT(CLIENT, ACCEPT, ACTIVE);
	PUT(CLIENT, DISCONNECT, ACTIVE);
	PUT(SERVER, DISCONNECT, PASSIVE);
	PUT(SERVER, DESTROY_ID, PASSIVE);
}

static void put_rejection(void)
{
	PUT(CLIENT, MIGRATE_ID, LISTENER, .migrate_id.fd = SERVER);
	for (int event = 0; event < 3; event++)
		PUT(CLIENT, GET_EVENT, 0);
	PUT(CLIENT, REJECT, PASSIVE, .reject.private_data_len = 8);
}

static void put_takeover(const struct scene *scene)
{
	PUT(CLIENT, CREATE_ID, 0, .create_id = { .uid = 4, .ps = scene->space });
	PUT(CLIENT, BIND_IP, RIVAL, .bind_ip.addr = address_for(scene->listener));
	PUT(CLIENT, DESTROY_ID, ACTIVE);
	PUT(SERVER, DESTROY_ID, LISTENER);
	PUT(CLIENT, BIND_IP, RIVAL, .bind_ip.addr = address_for(scene->listener));
}

static void put_membership(const char *group)
{
	PUT(SERVER, CREATE_ID, 0, .create_id = { .uid = 1, .ps = RDMA_PS_UDP });
	PUT(SERVER, RESOLVE_IP, 0, .resolve_ip.dst_addr = address_for(group));
	PUT(SERVER, JOIN_IP_MCAST, 0, .join_ip_mcast.addr = address_for(group));
	PUT(SERVER, GET_EVENT, 0);
	PUT(SERVER, GET_EVENT, 0);
	PUT(SERVER, LEAVE_MCAST, 0);
}

void fuzz_start(void)
{
	static const struct scene scenes[] = {
		{ RDMA_PS_TCP, 0, 0, "0.0.0.0", "198.19.0.2" },
		{ RDMA_PS_TCP, 0, 0, "::", "::" },
		{ RDMA_PS_UDP, 0, 0, "198.19.0.1", "198.19.0.1" },
		{ RDMA_PS_IB, IBV_QPT_XRC_RECV, IBV_QPT_XRC_SEND, "127.0.0.1", "127.0.0.1" },
	};

	require(nic_open(&(struct nic_settings){ .devices = DEVICES }) == 0);
	lasting_channel = open_channel();
	files[STRANGER] = open("/dev/null", O_RDONLY);
	for (const struct scene *scene = scenes; scene < scenes + ARRAY_SIZE(scenes); scene++) {
		put_request(scene);
		put_connection();
		seed_end();
		put_request(scene);
		put_rejection();
		seed_end();
		put_request(scene);
		put_takeover(scene);
		seed_end();
	}
	put_membership("239.1.1.1");
	seed_end();
	put_membership("ff0e::1");
	seed_end();
}

/* Handles rise, so making and destroying an id tells those of the next. */
static uint32_t next_id(void)
{
	uint32_t handle = 0, events;
	struct command command = {
		{ COMMAND(CREATE_ID), SIZE(create_id), sizeof(handle) },
		.create_id = { .response = (uintptr_t)&handle, .ps = RDMA_PS_TCP },
	};

	require(write(lasting_channel, &command, sizeof(command)) > 0);
	command.header.cmd = COMMAND(DESTROY_ID);
	command.destroy_id =
		(struct rdma_ucm_destroy_id){ .response = (uintptr_t)&events, .id = handle };
	require(write(lasting_channel, &command, sizeof(command)) > 0);
	return handle + 1;
}

/* An option's value is what stood in place of its pointer. Returns the memory, or NULL. */
static void *point(struct command *command, uint64_t *pointer)
{
	bool is_option = command->header.cmd == COMMAND(SET_OPTION);
	size_t size = is_option ? MIN(command->set_option.optlen, UINT16_MAX) : command->header.out;
	void *block = *pointer ? calloc(1, size) : NULL;

	if (block)
		memcpy(block, pointer, MIN(size, sizeof(*pointer)));
	*pointer = (uintptr_t)block;
	return block;
}

static void *tame(struct command *command)
{
	uint32_t name = command->header.cmd;
	struct layout layout = name < ARRAY_SIZE(layouts) ? layouts[name] : (struct layout){ 0 };

	if (layout.id)
		*(uint32_t *)((char *)command + layout.id) += first_id;
	if (name == COMMAND(LEAVE_MCAST))
		command->destroy_id.id += first_group;
	if (name == COMMAND(MIGRATE_ID))
		command->migrate_id.fd =
			command->migrate_id.fd < FILES ? files[command->migrate_id.fd] : -1;
	return layout.pointer ? point(command, (uint64_t *)((char *)command + layout.pointer))
			      : NULL;
}

static void run_command(int channel, struct bytes given)
{
	bool was_readable = is_readable(channel, 0);
	size_t size = MIN(given.size, sizeof(struct command));
	struct command command;
	void *block, *copy;
	ssize_t written;

	take(&given, &command, sizeof(command));
	block = tame(&command);
	copy = exact_copy((struct bytes){ (uint8_t *)&command, size });
	written = write(channel, copy, size);
	require(written == (ssize_t)size || written == -1);
	/* A program that poll() has woken must find its event. */
	require(!(was_readable && written == -1 && errno == EAGAIN));
	next_group += written > 0 && command.header.cmd == COMMAND(JOIN_IP_MCAST);
	free(copy);
	free(block);
}

static void require_nothing_left(void)
{
	fabric_lock();
	require(resource_count(RESOURCE_CM_PORT, 0) == 0);
	for (unsigned int device = 0; device < DEVICES; device++)
		require(resource_count(RESOURCE_CM_ID, device) == 0);
	fabric_unlock();
}

void fuzz_one(struct bytes input)
{
	first_id = next_id();
	first_group = next_group;
	files[SERVER] = open_channel();
	files[CLIENT] = open_channel();
	for (int i = 0; i < MAX_COMMANDS && input.size; i++) {
		int channel = files[take_byte(&input) % STRANGER];

		run_command(channel, take_chunk(&input));
	}
	require(close(files[SERVER]) == 0 && close(files[CLIENT]) == 0);
	require_nothing_left();
}
