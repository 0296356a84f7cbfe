/* Steps that tests of the connection manager share. Each fails the test if it goes wrong. */
#pragma once

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>

#include "support/process.h"
#include "support/unit.h"

#define LOOPBACK "127.0.0.1"
#define FIRST_DEVICE "198.19.0.1"
#define SECOND_DEVICE "198.19.0.2"
#define PATIENCE_MS 20000

/* An event that has been acknowledged. Its private data stays readable. */
struct seen {
	struct rdma_cm_event event;
	uint8_t data[256];
};

/* The result lasts for a few more calls. */
struct sockaddr *address(const char *host, uint16_t port);
uint16_t port_of(struct rdma_cm_id *id);

/* These ids have a channel each, which close_id() destroys too. */
struct rdma_cm_id *open_id(enum rdma_port_space space);
struct rdma_cm_id *open_listener(enum rdma_port_space space, const char *host);
struct rdma_cm_id *open_route(enum rdma_port_space space, const char *host, uint16_t port);
void close_id(struct rdma_cm_id *id);

bool has_event(struct rdma_event_channel *channel, int timeout_ms);
struct seen expect_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type,
			 int status);

/* Terms for an id that has no QP of its own. */
struct rdma_conn_param terms_with(const void *data, uint8_t size);

struct connection {
	struct rdma_cm_id *listener, *client, *server;
};

/* As far as the request, which has been read. */
struct connection request_connection(enum rdma_port_space space);
struct connection establish_connection(void);
void close_connection(struct connection *connection);
