/*
 * What the connection managers of a fabric's processes share: the ports that are taken, and the
 * communication IDs. A port has one QP 1 for all of them, so a MAD is dispatched by these to the
 * queue of the process that it is for. Every call needs the lock.
 */
#pragma once

#include <stdatomic.h>

#include "nic/fabric/cm_mad.h"
#include "nic/fabric/identity.h"
#include "nic/fabric/resource.h"

#define CM_BUCKETS 1024

/* Limits for each process on what other nodes send. The excess is dropped, and the peer retries. */
#define CM_MAX_HALF_OPEN 1024
#define CM_MAX_QUEUED_MADS 4096

/* cm_port.c */

struct cm_claim {
	union ip_address address;
	uint16_t space; /* enum rdma_ucm_port_space */
	bool reusable;
	bool one_family; /* a wildcard address stands for those of its own family only */
};

struct cm_port {
	struct resource resource; /* of device 0 */
	struct fabric_node node;
	struct cm_claim claim;
	bool listening;
	uint8_t qp_type; /* of the listener */
	uint32_t handle; /* of the listener, in its process */
};

/* Port 0 takes a free one, and writes it into the claim. */
int cm_port_claim(struct cm_claim *claim, struct cm_port **port);

/* A port that is listened on is no longer reusable. */
int cm_port_listen(struct cm_port *port, bool one_family, uint8_t qp_type, uint32_t handle);

const struct cm_port *cm_port_find_listener(uint16_t space, const union ip_address *address);

/* The next after `port`, or the first for NULL, that has this number in any space. */
struct cm_port *cm_port_next(const struct cm_port *port, uint16_t number);

bool cm_claim_covers(const struct cm_claim *claim, const union ip_address *address);

void cm_release_port(struct resource *resource);

/* cm_connection.c */

#define DEVICE_OF_OTHER_NODE UINT8_MAX

/* The QP 1 of a port. */
struct mad_address {
	struct in6_addr gid;
	uint8_t device; /* its index, or DEVICE_OF_OTHER_NODE */
};

static inline bool mad_address_is_remote(const struct mad_address *address)
{
	return address->device == DEVICE_OF_OTHER_NODE;
}

static inline bool mad_address_equal(const struct mad_address *one, const struct mad_address *other)
{
	return one->device == other->device && IN6_ARE_ADDR_EQUAL(&one->gid, &other->gid);
}

/* Why a MAD was sent. It is not on the wire, so the receiver knows it only within a fabric. */
enum mad_cause {
	MAD_ORDINARY,
	MAD_RETRY,
	MAD_ID_DESTROYED,
	MAD_OWNER_GONE, /* on behalf of a process that has ended, or has lost its device */
	MAD_FAULT,
};

struct mad_datagram {
	struct mad_address source, destination;
	uint8_t traffic_class;
	uint8_t cause;	  /* enum mad_cause */
	uint32_t psn;	  /* these two are set by QP 1 as it sends */
	uint32_t capture; /* the run whose capture has it already, or NO_RUN */
	uint8_t mad[MAD_SIZE];
};

/* Linux's states, without those for an MRA: here it only changes a timer. */
enum ib_cm_state {
	IB_CM_IDLE,
	IB_CM_REQ_SENT,
	IB_CM_REQ_RCVD,
	IB_CM_REP_SENT,
	IB_CM_REP_RCVD,
	IB_CM_ESTABLISHED,
	IB_CM_DREQ_SENT,
	IB_CM_DREQ_RCVD,
	IB_CM_TIMEWAIT,
	IB_CM_SIDR_REQ_SENT,
	IB_CM_SIDR_REQ_RCVD,
	IB_CM_STATE_COUNT,
};

/* One end of a connection: enough to address its messages, and to tear it down. */
struct cm_connection {
	struct mad_address local, remote;
	uint64_t transaction_id, service_id;
	uint32_t local_id, remote_id; /* 0 until known */
	uint32_t remote_qp_number;
	enum ib_cm_state state;
};

/* A message from that end, with the fields that follow from the connection. Needs no lock. */
struct cm_message cm_message_from(const struct cm_connection *connection,
				  enum cm_attribute attribute);

/* The REJ or SIDR_REP that rejects the connection in its present state. Needs no lock. */
struct cm_message cm_rejection_from(const struct cm_connection *connection,
				    enum cm_reject_reason reason);

/* What Linux sends when an id is destroyed in that state. False: nothing. Needs no lock. */
bool cm_teardown_from(const struct cm_connection *connection, struct cm_message *message);

struct mad_datagram cm_datagram_from(const struct cm_connection *connection,
				     const struct cm_message *message, enum mad_cause cause);

/* The receiver's end of the connection, as far as the message describes it. Needs no lock. */
struct cm_connection cm_connection_of(const struct mad_datagram *datagram,
				      const struct cm_message *message);

/* cm_record.c */

/* What `rdma resource` shows of an id. */
struct cm_summary {
	union ip_address source, destination;
	uint32_t qp_number;
	uint16_t space;
	uint8_t qp_type;
	uint8_t state;
};

/* An id on a device. */
struct cm_record {
	struct resource resource;
	struct cm_summary summary;
	struct cm_connection connection; /* the owner keeps it current */
	struct fabric_node by_local_id, by_remote_id;
	uint32_t handle; /* of the id in its process; while `is_new`, of the listener */
	uint32_t unread; /* how many MADs for it are in the owner's queue */
	bool is_passive;
	bool is_new; /* its request is still in the owner's queue */
	bool is_half_open;

	/* Within a fabric, the two ends know each other from when the request is dispatched. */
	fabric_ref peer;
	struct identity peer_process; /* outlasts `peer`, for findings */
	bool peer_is_gone;	      /* without having sent its last message */
	bool peer_had_fault;	      /* an injected fault has failed a command of that process */
};

/* Gives the connection a random communication ID, by which messages then find the record. */
void cm_record_open(struct cm_record *record, struct cm_connection *connection);

/* The same for a request's new record, in the listener's process. NULL: out of room. */
struct cm_record *cm_record_open_passive(const struct cm_port *listener,
					 struct cm_connection *connection);

struct cm_record *cm_record_by_local_id(uint32_t local_id);

/* Finds only passive ends. */
struct cm_record *cm_record_by_remote_id(const struct mad_address *remote, uint32_t remote_id);

/* Sets `peer_had_fault` at the other end of each connection of this process. */
void cm_records_mark_peers(void);

void cm_record_set_half_open(struct cm_record *record, bool is_half_open);

/*
 * Call once the owner has sent its last message. If a record is removed without this, that message
 * is sent on the owner's behalf, as Linux would for a process that is killed.
 */
void cm_record_close(struct cm_record *record);

void cm_release_record(struct resource *resource);

/* cm_queue.c */

struct mad_queue {
	fabric_ref first, last;
	_Atomic uint32_t length;
};

/* `local_id` names the record that it is for, if any. ENOMEM: the fabric is out of room. */
int mad_queue_add(struct mad_queue *queue, const struct mad_datagram *datagram, uint32_t local_id);
bool mad_queue_take(struct mad_queue *queue, struct mad_datagram *datagram, uint32_t *local_id);

/* A process's part. */
struct cm_agent {
	struct mad_queue received;
	uint32_t half_open;
	_Atomic uint32_t wakeups;    /* a futex */
	_Atomic bool peers_are_gone; /* one of its records has got `peer_is_gone` */
};

void cm_agent_wake(struct cm_agent *agent);
void cm_agent_release(struct cm_agent *agent);

/* The fabric's part. */
struct cm_tables {
	fabric_ref ports[CM_BUCKETS], local_ids[CM_BUCKETS], remote_ids[CM_BUCKETS];
	struct mad_queue orphans; /* REJs, DREQs and DREPs to send for processes that have ended */
};

/* cm_dispatch.c */

enum cm_dispatch_result {
	CM_QUEUED,
	CM_RESPOND,   /* no listener or connection takes it: send `response` back */
	CM_UNCLAIMED, /* the same, without a response */
	CM_MALFORMED,
	CM_WRONG_ADDRESS, /* a request names other addresses than its packet has */
	CM_OVER_LIMIT,
	CM_NO_ROOM,
};

/* Takes a MAD that has arrived at a device of this fabric. */
enum cm_dispatch_result cm_dispatch(const struct mad_datagram *datagram,
				    struct mad_datagram *response);

/* The response to a message that no listener or connection takes. False: none. Needs no lock. */
bool cm_respond_to_unclaimed(const struct mad_datagram *datagram, const struct cm_message *message,
			     struct mad_datagram *response);
