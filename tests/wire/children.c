#include "wire/children.h"

#include <stdlib.h>
#include <unistd.h>

struct endpoint home, locals[CHILDREN];
struct remote remotes[CHILDREN];

void wait_for_parent(struct endpoint *endpoint, const struct contact *parent, int socket)
{
	rendezvous(socket);
}

void start(unsigned int i, enum ibv_qp_type type,
	   void (*body)(struct endpoint *endpoint, const struct contact *parent, int socket))
{
	endpoint_open(&locals[i], 0);
	endpoint_add_qp(&locals[i], type);
	remotes[i] = (struct remote){ .body = body };
	remote_start(&remotes[i], &locals[i]);
}

void forget(unsigned int i)
{
	close(remotes[i].socket);
	endpoint_close(&locals[i]);
}

void finish(unsigned int i)
{
	rendezvous(remotes[i].socket);
	expect_child_success(remotes[i].pid);
	forget(i);
}

static enum ibv_mtu childs_mtu;

static void reconnect(struct endpoint *endpoint, const struct contact *peer, enum ibv_mtu mtu)
{
	struct ibv_qp_attr attr = connection_to(&peer->gid, peer->qp_number);

	attr.path_mtu = mtu;
	qp_move(endpoint->qp, IBV_QPS_RESET);
	qp_start(endpoint->qp, attr);
}

static void receive_with_own_mtu(struct endpoint *endpoint, const struct contact *parent,
				 int socket)
{
	reconnect(endpoint, parent, childs_mtu);
	for (unsigned int i = 0; i < QUEUE_DEPTH; i++)
		post_receive(endpoint, 0, HALF);
	rendezvous(socket);
	rendezvous(socket);
}

void start_with_mtus(unsigned int i, enum ibv_mtu own, enum ibv_mtu childs)
{
	childs_mtu = childs;
	start(i, IBV_QPT_RC, receive_with_own_mtu);
	reconnect(&locals[i], &remotes[i].contact, own);
	rendezvous(remotes[i].socket);
}

int set_up_nodes(void **state)
{
	const char *other = getenv("OTHER_NODE");

	endpoint_open(&home, 0);
	return !other || setenv("RTALLY_FABRIC", other, 1) || setenv("RTALLY_RUN", "0", 1);
}
