/* Connections between this node and children on another, whose fabric $OTHER_NODE names. */
#pragma once

#include "wire/one_sided.h"

#define CHILDREN 4

extern struct endpoint home; /* keeps this process on its own node */
extern struct endpoint locals[CHILDREN];
extern struct remote remotes[CHILDREN];

/* From then on, children and commands use the other node's fabric. */
int set_up_nodes(void **state);

void start(unsigned int i, enum ibv_qp_type type,
	   void (*body)(struct endpoint *endpoint, const struct contact *parent, int socket));
void wait_for_parent(struct endpoint *endpoint, const struct contact *parent, int socket);

/* An RC connection whose child posts receives for the start of its buffer, and then waits. */
void start_with_mtus(unsigned int i, enum ibv_mtu own, enum ibv_mtu childs);

/* The first lets a child that waits go, and expects it to succeed. Both close this end. */
void finish(unsigned int i);
void forget(unsigned int i);
