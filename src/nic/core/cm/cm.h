/*
 * The connection manager of this process: Linux's rdma_cm and ib_cm in one. An id and its events
 * are private. The fabric holds its port, and the record by which MADs find it.
 *
 * Calls need cm_lock() unless they say otherwise. The engine's lock and the fabric's may be taken
 * inside it.
 */
#pragma once

#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <pthread.h>
#include <rdma/rdma_user_cm.h>
#include <semaphore.h>

#include "nic/fabric/cm.h"
#include "nic/fabric/device.h"
#include "nic/finding.h"
#include "nic/util/id_map.h"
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

#define CM_DATAGRAM_QKEY 0x01234567
#define CM_DEFAULT_PKEY 0xffff

/* Linux's, for RoCE. The timeouts are 0.5 s, 4.3 s and 69 s; no peer can ask for a longer one. */
#define CM_DEFAULT_ACK_TIMEOUT 17
#define CM_RESPONSE_TIMEOUT 20
#define CM_MRA_TIMEOUT 24
#define CM_MAX_RETRIES 15

struct cm_channel {
	struct private_fd readiness; /* an eventfd, readable while there are events */
	struct list ids, events;
	sem_t wakeups;
	unsigned int waiters;
};

struct cm_id {
	struct cm_channel *channel;
	struct list node, channel_node, connecting_node;
	struct list events; /* those that are unread */
	struct list groups;
	uint64_t user_handle; /* 0 until a passive id is accepted; it gets no events until then */
	uint32_t handle;
	uint32_t events_reported;
	bool hidden; /* its CONNECT_REQUEST event is unread, and owns it */

	enum cm_state state;
	enum ibv_qp_type qp_type;
	uint16_t space;
	union ip_address source, destination;
	struct fabric_device *device;
	struct fabric_device *peer_device; /* NULL if the peer is on another node */
	struct cm_port *port;
	/* By device. A listener on a wildcard address has all of them, other ids at most one. */
	struct cm_record *records[FABRIC_MAX_DEVICES];

	bool reusable, one_family, chose_family;
	uint8_t type_of_service;
	uint8_t ack_timeout;

	bool has_route;
	enum ibv_mtu path_mtu;
	uint32_t qp_number, receive_psn, send_psn;
	uint8_t responder_resources, initiator_depth, retry_count, rnr_retry_count;

	struct cm_connection connection;
	uint64_t deadline; /* of the connection's state, or 0 */
	struct mad_datagram last_sent;
	uint64_t response_timeout; /* in nanoseconds */
	uint8_t max_cm_retries, retries_left;
	uint8_t unanswered_copies; /* of the last message, since the peer last answered */
	bool has_pending_timeout;  /* a pending finding says that it is unanswered */
	bool found_no_listener;	   /* the REQ has been rejected once for that */
	bool was_crossed; /* an opposite connection has ended while this one was connecting */
};

/* A multicast group that an id has joined. */
struct cm_group {
	struct list node;
	struct cm_id *id;
	uint32_t handle;
	uint32_t events_reported;
};

struct cm_handles {
	struct id_map map;
	uint32_t next; /* handles rise, so that a late REQ cannot reach a new listener */
};

/* A mutex whose holder cannot be cancelled. */
struct cm_mutex {
	pthread_mutex_t mutex;
	int cancel_state;
};

struct connection_manager {
	struct cm_mutex users_lock; /* taken before `lock` */
	unsigned int users;
	pthread_t thread;

	struct cm_mutex lock;
	bool running;
	bool ticking;
	uint32_t wakeups_seen;
	struct list ids;
	struct list connecting; /* the ids for which cm_is_connecting() holds */
	struct list held_findings;
	struct cm_handles id_handles, group_handles;
};

/* After a fork the child's is new, and has no ids. */
extern struct connection_manager process_cm;

/* service.c. Starting and stopping are counted, and done without the lock. */
int cm_service_start(void);
void cm_service_stop(void);
/* Locking also handles the MADs that have arrived. */
void cm_lock(void);
void cm_unlock(void);
/* From now on, check regularly for dead peers, removed devices and expired timers. */
void cm_start_ticking(void);
const struct driver_ops *cm_driver(void);

/* channel.c. These two are called without the lock. */
int cm_channel_open(struct cm_channel **channel, int *fd);
void cm_channel_close(struct cm_channel *channel);
/* May drop the lock to wait. That wait is a cancellation point, which leaves the lock dropped. */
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

/* address.c */
int cm_bind(struct cm_id *id, const union ip_address *address);
int cm_listen(struct cm_id *id);
/* `source` may have no family. */
int cm_resolve_address(struct cm_id *id, const union ip_address *source,
		       const union ip_address *destination);
int cm_resolve_route(struct cm_id *id);

/* path.c */
/* The largest MTU of this port, and of the peer's if that is in the fabric. */
enum ibv_mtu cm_largest_mtu(const struct cm_id *id);
void cm_find_mad_addresses(struct cm_id *id);
/* Fills in the primary path of a REQ. */
void cm_describe_path(const struct cm_id *id, struct cm_message *request);
void cm_describe_route(const struct cm_id *id, struct rdma_ucm_query_route_resp *route);
void cm_describe_peer(const struct cm_id *id, struct ib_uverbs_ah_attr *attr);
void cm_describe_group(const struct cm_id *id, const union ip_address *group,
		       struct ib_uverbs_ah_attr *attr);
int cm_describe_qp(const struct cm_id *id, enum ibv_qp_state state, struct ib_uverbs_qp_attr *attr);

/* connection.c */
int cm_connect(struct cm_id *id, const struct rdma_ucm_conn_param *param,
	       const struct rdma_ucm_ece *ece);
/* If `param` is not valid, this is the active side, and sends the RTU. */
int cm_accept(struct cm_id *id, const struct rdma_ucm_conn_param *param,
	      const struct rdma_ucm_ece *ece);
int cm_reject(struct cm_id *id, uint8_t reason, const void *data, size_t size);
int cm_disconnect(struct cm_id *id);
int cm_notify(struct cm_id *id, enum ibv_event_type event);
/* For an id that is being destroyed. */
void cm_tear_down(struct cm_id *id);

/* state.c */
/* Also starts or stops the timer. */
void cm_enter_state(struct cm_id *id, enum ib_cm_state state);
/* Sends a message, and keeps it for retransmission. ENOMEM: it was lost for lack of room. */
int cm_send(struct cm_id *id, const struct cm_message *message, enum mad_cause cause);
/* The same for one that has no fields but the connection's. */
void cm_send_plain(struct cm_id *id, enum cm_attribute attribute);
void cm_resend(struct cm_id *id);
void cm_timer_expired(struct cm_id *id);
void cm_established(struct cm_id *id);
void cm_disconnected(struct cm_id *id, enum ib_cm_state state, int status);
void cm_unreachable(struct cm_id *id);

/* receive.c. `local_id` is that of the record to which the MAD was dispatched. */
void cm_receive(const struct mad_datagram *datagram, uint32_t local_id);
/* Sends the id what Linux would have sent while it cleaned up after the peer's process. */
void cm_peer_is_gone(struct cm_id *id);

/* crossing.c. Two connections are opposite if each side has asked the other for one of them. */
/* Whether an opposite connection is accepted, or has ended while this one was connecting. */
bool cm_has_crossed_another(const struct cm_id *id);
/* For a connection that the peer has dropped. The finding is held while it may yet be crossed. */
__attribute__((format(printf, 3, 4))) void
cm_report_unless_crossed(const struct cm_id *id, enum finding_kind kind, const char *cause, ...);
/* The id's connection is ending. Sets `was_crossed` for the opposite ones. */
void cm_mark_crossed(const struct cm_id *id);
/* The id's connection is accepted. Withdraws the held findings of the opposite ones. */
void cm_withdraw_crossed(const struct cm_id *id);
/* Reports the held findings whose connections can no longer be crossed. */
void cm_settle_held_findings(uint64_t now);

/* findings.c */
void cm_report_no_route(const struct cm_id *id);
/* For a link that is down, or a destination that no request can reach. */
void cm_report_unreachable(const struct cm_id *id);
/* The last message has been sent again. If another node stays silent, that is a pending finding. */
void cm_note_retry(struct cm_id *id);
/* The peer has answered, if only to ask for more time. Withdraws that finding. */
void cm_note_answer(struct cm_id *id);
/* No answer is awaited any more. That finding stands. */
void cm_settle_timeout(struct cm_id *id);
void cm_report_timeout(struct cm_id *id);
/* `message` is a REJ, or a SIDR_REP that is no success. */
void cm_report_rejection(const struct cm_id *id, const struct cm_message *message,
			 enum mad_cause cause);
void cm_report_path_mtu(const struct cm_id *id, unsigned int wanted);
void cm_report_private_data(const struct cm_id *id, enum cm_attribute attribute, size_t size,
			    size_t limit);
void cm_trace_event(const struct cm_id *id, const struct rdma_ucm_event_resp *event);

static inline struct cm_record *cm_record_of(const struct cm_id *id)
{
	return id->records[id->device->index];
}

/* Whether it has ever sent or received a request. */
static inline bool cm_has_connection(const struct cm_id *id)
{
	return id->connection.local_id;
}

static inline bool cm_is_connecting(const struct cm_id *id)
{
	return id->connection.state >= IB_CM_REQ_SENT && id->connection.state <= IB_CM_REP_RCVD;
}

/* By this end, with a REP or an RTU. */
static inline bool cm_is_accepted(const struct cm_id *id)
{
	return id->connection.state == IB_CM_REP_SENT || id->connection.state == IB_CM_ESTABLISHED;
}

/* The specification gives times as exponents. */
static inline uint64_t cm_timeout_ns(unsigned int exponent)
{
	return UINT64_C(4096) << exponent;
}

/* How long to wait for a response: the peer's time, and a packet's life each way. */
static inline uint64_t cm_response_timeout(const struct cm_id *id, unsigned int exponent)
{
	return cm_timeout_ns(MIN(exponent, CM_MRA_TIMEOUT)) +
	       cm_timeout_ns(MIN(id->ack_timeout, CM_DEFAULT_ACK_TIMEOUT));
}

static inline bool cm_is_datagram(const struct cm_id *id)
{
	return id->qp_type == IBV_QPT_UD;
}
