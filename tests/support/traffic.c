#include "support/traffic.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct contact contact_of(const struct endpoint *endpoint)
{
	return (struct contact){ endpoint->gid, endpoint->qp->qp_num, endpoint->mr->rkey,
				 (uintptr_t)endpoint->buffer };
}

struct ibv_send_wr request_for(enum ibv_wr_opcode opcode, struct ibv_sge *parts, int count,
			       const struct contact *remote, size_t offset)
{
	struct ibv_send_wr request = {
		.wr_id = offset,
		.sg_list = parts,
		.num_sge = count,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { remote->address + offset, remote->rkey },
	};

	if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		request.wr.atomic.compare_add = 1;
		request.wr.atomic.rkey = remote->rkey;
	}
	return request;
}

void post_request(struct ibv_qp *qp, struct ibv_send_wr request)
{
	struct ibv_send_wr *bad;

	assert_int_equal(ibv_post_send(qp, &request, &bad), 0);
}

struct ibv_wc transfer(const struct endpoint *from, const struct contact *remote,
		       enum ibv_wr_opcode opcode, uint32_t length, enum ibv_wc_status status)
{
	struct ibv_sge part = buffer_part(from, 0, length);

	post_request(from->qp, request_for(opcode, &part, 1, remote, 0));
	return expect_completion(from->cq, status);
}

static void start_towards(struct endpoint *endpoint, const struct endpoint *peer,
			  void (*adjust)(struct ibv_qp_attr *attr))
{
	struct ibv_qp_attr attr = connection_to(&peer->gid, peer->qp->qp_num);

	adjust(&attr);
	qp_start(endpoint->qp, attr);
}

void pair_open_with(struct endpoint *a, struct endpoint *b, enum ibv_qp_type type,
		    void (*adjust)(struct ibv_qp_attr *attr))
{
	endpoint_open(a, 0);
	endpoint_open(b, 1);
	endpoint_add_qp(a, type);
	endpoint_add_qp(b, type);
	start_towards(a, b, adjust);
	start_towards(b, a, adjust);
}

void expect_no_completion(struct ibv_cq *cq)
{
	struct ibv_wc completion;

	for (int i = 0; i < 100; i++)
		assert_int_equal(ibv_poll_cq(cq, 1, &completion), 0);
}

void fill_with_pattern(uint8_t *buffer, size_t length, unsigned int seed)
{
	for (size_t i = 0; i < length; i++)
		buffer[i] = (uint8_t)((i + seed) * 2654435761u >> 13);
}

uint64_t port_counter(unsigned int device, const char *name)
{
	static const char *const folders[] = { "hw_counters", "counters" };
	char path[128], text[32] = "";
	FILE *file = NULL;

	for (size_t i = 0; !file && i < ARRAY_SIZE(folders); i++) {
		snprintf(path, sizeof(path), "/sys/class/infiniband/mlx5_%u/ports/1/%s/%s", device,
			 folders[i], name);
		file = fopen(path, "r");
	}
	assert_non_null(file);
	assert_non_null(fgets(text, sizeof(text), file));
	fclose(file);
	return strtoull(text, NULL, 10);
}

static void swap_bytes(int socket, void *bytes, size_t size)
{
	assert_int_equal(write(socket, bytes, size), size);
	assert_true(is_readable(socket, 3 * PATIENCE_MS));
	assert_int_equal(read(socket, bytes, size), size);
}

void rendezvous(int socket)
{
	swap_bytes(socket, &(char){ 0 }, 1);
}

static struct contact connect_through(int socket, struct endpoint *endpoint)
{
	struct contact contact = contact_of(endpoint);

	swap_bytes(socket, &contact, sizeof(contact));
	endpoint_connect(endpoint, &contact.gid, contact.qp_number);
	rendezvous(socket);
	return contact;
}

static void run_remote(void *argument)
{
	const struct remote *remote = argument;
	struct endpoint endpoint;
	struct contact parent;

	endpoint_open(&endpoint, 1);
	endpoint_add_qp(&endpoint, remote->type);
	parent = connect_through(remote->socket, &endpoint);
	remote->body(&endpoint, &parent, remote->socket);
}

void remote_start(struct remote *remote, struct endpoint *local)
{
	int sockets[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
	remote->type = local->qp->qp_type;
	remote->socket = sockets[1];
	remote->pid = start_child(run_remote, remote);
	close(sockets[1]);
	remote->socket = sockets[0];
	remote->contact = connect_through(remote->socket, local);
}
