/*
 * The connection manager of this process. An id and its events are private; the fabric holds its
 * port, and the record through which it exchanges messages with its peer.
 *
 * Calls need cm_lock() unless they say otherwise. The fabric's lock may be taken inside it.
 */
#pragma once

#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>
#include <semaphore.h>

#include "nic/fabric/cm.h"
#include "nic/fabric/device.h"
#include "nic/util/list.h"
#include "nic/util/private_fd.h"

/* As librdmacm numbers them. Its header cannot be included beside the kernel's. */
enum cm_event_type {
	CM_EVENT_ADDR_RESOLVED = 0,
	CM_EVENT_ADDR_ERROR = 1,
	CM_EVENT_ROUTE_RESOLVED = 2,
	CM_EVENT_CONNECT_REQUEST = 4,
	CM_EVENT_CONNECT_RESPONSE = 5,
	CM_EVENT_UNREACHABLE = 7,
	CM_EVENT_REJECTED = 8,
	CM_EVENT_ESTABLISHED = 9,
	CM_EVENT_DISCONNECTED = 10,
	CM_EVENT_DEVICE_REMOVAL = 11,
	CM_EVENT_MULTICAST_JOIN = 12,
	CM_EVENT_TIMEWAIT_EXIT = 15,
};

/* As netlink numbers them. */
enum cm_state {
	CM_IDLE = 0,
	CM_ADDR_RESOLVED = 2,
	CM_ROUTE_RESOLVED = 4,
	CM_CONNECT = 5,
	CM_DISCONNECT = 6,
	CM_ADDR_BOUND = 7,
	CM_LISTEN = 8,
	CM_DEVICE_REMOVAL = 9,
};

/* How far the exchange of messages has come. */
enum cm_phase {
	PHASE_UNUSED,
	PHASE_REQUEST_SENT,
	PHASE_REQUEST_RECEIVED,
	PHASE_REPLY_SENT,
	PHASE_REPLY_RECEIVED,
	PHASE_ESTABLISHED,
	PHASE_DISCONNECT_SENT,
	PHASE_DISCONNECT_RECEIVED,
	PHASE_TIMEWAIT,
	PHASE_OVER,
};

#define CM_DATAGRAM_QKEY 0x01234567

struct cm_channel {
	struct private_fd readiness; /* an eventfd, readable while there are events */
	struct list ids, events;
	sem_t wakeups;
	unsigned int waiters;
};

struct cm_id {
	struct cm_channel *channel;
	struct list node, channel_node;
	struct list events; /* those that are unread */
	struct list groups;
	uint64_t user_handle; /* 0 until a requested connection is accepted: it gets no events */
	uint32_t handle;
	uint32_t events_reported;
	bool hidden; /* the request that brings it is unread, and owns it */

	enum cm_state state;
	enum ibv_qp_type qp_type;
	uint16_t space;
	union ip_address source, destination;
	struct fabric_device *device, *peer_device;
	struct cm_port *port;
	/* By device. A listener on a wildcard address has all of them, other ids at most one. */
	struct cm_record *records[FABRIC_MAX_DEVICES];

	bool reusable, one_family, chose_family;
	uint8_t type_of_service;
	uint8_t ack_timeout;

	enum cm_phase phase;
	uint64_t deadline;	 /* of the phase, or 0 */
	struct cm_offer request; /* kept for a listener that comes late */
	bool has_route;
	uint32_t qp_number, receive_psn;
	uint32_t peer_qp_number, send_psn;
	uint8_t responder_resources, initiator_depth, retry_count, rnr_retry_count;
};

/* A multicast group that an id has joined. */
struct cm_group {
	struct list node;
	struct cm_id *id;
	uint32_t handle;
	uint32_t events_reported;
};

/* service.c. Starting and stopping are counted, and done without the lock. */
int cm_service_start(void);
void cm_service_stop(void);
/* Locking also acts on the messages that have arrived. */
void cm_lock(void);
void cm_unlock(void);
/* From now on, look regularly for dead peers, removed devices and passed deadlines. */
void cm_service_watch(void);

/* channel.c. These two are called without the lock. */
int cm_channel_open(struct cm_channel **channel, int *fd);
void cm_channel_close(struct cm_channel *channel);
/* May drop the lock to wait, and is then a cancellation point that leaves it dropped. */
int cm_channel_read(struct cm_channel *channel, struct rdma_ucm_event_resp *event);
/* Each fills in the handles of `event`. */
void cm_raise(struct cm_id *id, struct rdma_ucm_event_resp *event);
void cm_raise_plain(struct cm_id *id, enum cm_event_type type, int status);
int cm_raise_request(struct cm_id *listener, struct cm_id *id, struct rdma_ucm_event_resp *event);
int cm_raise_join(struct cm_group *group, uint64_t user_handle, struct rdma_ucm_event_resp *event);
/* Of one group, or all for NULL. Ids whose requests were never read are destroyed. */
void cm_drop_events(struct cm_id *id, const struct cm_group *group);
void cm_migrate(struct cm_id *id, struct cm_channel *channel);

/* id.c */
extern struct list cm_ids;
int cm_id_create(struct cm_channel *channel, uint16_t space, enum ibv_qp_type qp_type,
		 struct cm_id **id);
void cm_id_destroy(struct cm_id *id);
struct cm_id *cm_id_find(uint32_t handle);
/* Gives the id a record on that device, if it has none. */
int cm_id_list_on(struct cm_id *id, const struct fabric_device *device);
/* Gives up the id's port and records. */
void cm_id_withdraw(struct cm_id *id);
/* Brings the records up to date. */
void cm_id_publish(const struct cm_id *id);
int cm_set_option(struct cm_id *id, uint32_t name, const void *value, size_t size);
int cm_join(struct cm_id *id, const union ip_address *address, uint64_t user_handle,
	    uint32_t *handle);
struct cm_group *cm_group_find(uint32_t handle);
void cm_leave(struct cm_group *group);
/* In a forked child, where the parent's ids mean nothing. */
void cm_forget_ids(void);

/* address.c */
int cm_bind(struct cm_id *id, const union ip_address *address);
int cm_listen(struct cm_id *id);
/* `source` may have no family. */
int cm_resolve_address(struct cm_id *id, const union ip_address *source,
		       const union ip_address *destination);
int cm_resolve_route(struct cm_id *id);

/* path.c */
void cm_describe_route(const struct cm_id *id, struct rdma_ucm_query_route_resp *route);
void cm_describe_peer(const struct cm_id *id, struct ib_uverbs_ah_attr *attr);
void cm_describe_group(const struct cm_id *id, const union ip_address *group,
		       struct ib_uverbs_ah_attr *attr);
int cm_describe_qp(const struct cm_id *id, enum ibv_qp_state state, struct ib_uverbs_qp_attr *attr);

/* connection.c */
int cm_connect(struct cm_id *id, const struct rdma_ucm_conn_param *terms,
	       const struct rdma_ucm_ece *ece);
/* Terms that are not `valid` confirm a reply instead. */
int cm_accept(struct cm_id *id, const struct rdma_ucm_conn_param *terms,
	      const struct rdma_ucm_ece *ece);
int cm_reject(struct cm_id *id, uint8_t reason, const void *data, size_t size);
int cm_disconnect(struct cm_id *id);
int cm_notify(struct cm_id *id, enum ibv_event_type event);
void cm_receive(struct cm_record *record, const struct cm_mail *mail);
void cm_deadline_passed(struct cm_id *id);

static inline bool cm_is_datagram(const struct cm_id *id)
{
	return id->qp_type == IBV_QPT_UD;
}
