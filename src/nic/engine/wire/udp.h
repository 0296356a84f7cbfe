/* What the files of this folder share. */
#pragma once

#include <sys/socket.h>

#include "nic/engine/packet/codec.h"
#include "nic/engine/packet/grh.h"
#include "nic/engine/wire/wire.h"
#include "nic/fabric/layout.h"
#include "nic/finding.h"
#include "nic/util/address.h"
#include "nic/util/private_fd.h"

/* With the headers of packets of 1024 bytes, this is the most that one UDP_SEGMENT call takes. */
#define WIRE_MAX_RUN (60 * 1024)
/* A run of this length is worth a system call of its own. */
#define WIRE_LONG_RUN (WIRE_MAX_RUN / 2)
/* The longest run as packets of the smallest MTU. */
#define LARGEST_ENCODED_RUN (WIRE_MAX_RUN / 256 * (256 + LARGEST_PACKET - LARGEST_PAYLOAD))
/* What a socket holds with Linux's default limits, with some room for other senders. */
#define SMALLEST_WIRE_WINDOW (2 * WIRE_MAX_RUN)
#define LARGEST_WIRE_WINDOW (8 * WIRE_MAX_RUN)

#define LARGEST_UDP_PAYLOAD 65507
#define SEND_BATCH 32
#define RECEIVE_BATCH 16

union control_buffer {
	size_t alignment; /* that of struct cmsghdr, whose flexible array clang refuses here */
	uint8_t bytes[4 * CMSG_SPACE(sizeof(int))];
};

/* A message for sendmmsg(): packets for one QP, all of one size but for a shorter last. */
struct outgoing_message {
	struct packet_path path;
	uint32_t source_qp, dest_qp;
	uint32_t segment_size, segments;
	struct iovec bytes;
	union ip_address to;
	union control_buffer control;
};

struct send_batch {
	unsigned int device;
	unsigned int count;
	uint32_t used; /* of `bytes`; below WIRE_LONG_RUN between runs */
	struct tasklet flush;
	struct outgoing_message messages[SEND_BATCH];
	struct mmsghdr headers[SEND_BATCH];
	_Alignas(CACHE_LINE) uint8_t bytes[WIRE_LONG_RUN + LARGEST_ENCODED_RUN];
};

struct receive_buffers {
	struct mmsghdr headers[RECEIVE_BATCH];
	struct incoming_message {
		struct iovec room;
		union ip_address from;
		union control_buffer control;
		_Alignas(CACHE_LINE) uint8_t bytes[UINT16_MAX];
	} messages[RECEIVE_BATCH];
	/* The payload of a run. It is copied again at once, so it should fit the L1 cache. */
	_Alignas(CACHE_LINE) uint8_t merged[16 * 1024];
};

struct shared_window {
	uint32_t charged; /* at least what the QPs below have unacknowledged */
	unsigned int count;
	struct window_user {
		uint32_t qp_number;
		uint32_t oldest_psn;
		uint64_t since; /* when that PSN was first seen; 0 if it has yet to be looked at */
	} users[LARGEST_WIRE_WINDOW / SMALLEST_CHARGE];
	uint32_t limit;		/* up to which the link's window may grow */
	uint64_t sent, to_grow; /* bytes since its last change, and how many it takes */
	struct list waiters;
	bool serving_waiters;
	struct timer timer;
};

/* A device's end of the wire. */
struct wire_port {
	struct private_fd sender, listener;
	uint16_t source_port;	      /* the sender's */
	struct socket_record *record; /* the listener's, or NULL */
	uint32_t receive_buffer;      /* what the kernel has granted the listener */
	uint32_t overflows;   /* the listener's count of dropped datagrams, when last seen */
	uint32_t charge_read; /* what has been read from it since */
	uint64_t next_probe;
	bool reads_one; /* the next recvmmsg() asks for one message, not for a batch */
	int hop_limit;	/* the sender's own, or 0 before its first packet */
};

struct wire {
	struct link link;
	bool listens;
	bool saw_one_sided;
	unsigned int port_count;
	struct wire_port ports[FABRIC_MAX_DEVICES];
	uint64_t next_reports[FINDING_KIND_COUNT];
	struct shared_window window;
	struct list delayed; /* responses that a fault keeps back, in order */
	struct timer delay_timer;
	uint32_t faults_reviewed; /* `faults_seen` when those were last reviewed */

	_Alignas(CACHE_LINE) uint8_t reserved[WIRE_MAX_RUN]; /* what link_reserve() hands out */
	/* From encode_in_place() to send(). */
	struct encoded_run {
		const struct engine_qp *qp;
		const struct packet *run;
	} encoded;
	struct send_batch sending;
	struct receive_buffers receiving;
};

static inline struct wire *wire_of(struct link *link)
{
	return container_of(link, struct wire, link);
}

static inline struct packet_path path_of(const struct engine_qp *qp)
{
	return path_along(&fabric->devices[qp->device], &qp->attr.ah_attr.grh);
}

/* socket.c. All but the first need the fabric's lock. */
int socket_open_sender(struct wire_port *port, unsigned int device);
int socket_open_listener(struct wire_port *port, unsigned int device);
void socket_close_listener(struct wire_port *port);

/* Has the sender use it for messages that name none. Needs no lock. */
void socket_set_hop_limit(struct wire_port *port, enum network_header header, int hop_limit);

/* Gives its size too. */
socklen_t socket_address(union ip_address *address, const void *gid, uint16_t port);

/* send.c */
void send_init(struct wire *wire);
void send_along(struct wire *wire, struct packet_path path, const struct packet *run,
		const uint8_t *payload);

/* delay.c */
void delay_init(struct wire *wire);
void delay_response(struct link *link, const struct packet *response,
		    const struct response_delay *delay);

/* Whether the packet is a response that has to wait behind another of its connection. */
bool delay_holds_earlier(struct wire *wire, const struct packet *packet);

/* Sends what a cleared fault has held, if the faults have changed. */
void delay_review(struct wire *wire);
void delay_release_all(struct wire *wire);

/* batch.c. For each run: batch_begin(), batch_add(), and then one of the last three. */
void batch_init(struct wire *wire);
void batch_begin(struct wire *wire, unsigned int device);

/* With offloads and an empty batch, this makes no system call, so a guard.h reader may call it. */
void batch_add(struct wire *wire, struct packet_path path, const struct packet *run,
	       const uint8_t *payload);
void batch_end(struct wire *wire);
void batch_flush(struct wire *wire);
void batch_discard(struct wire *wire);

/* window.c */
void window_init(struct wire *wire);
void window_set_limit(struct wire *wire, uint32_t receive_buffer);
bool window_admits(struct wire *wire);
void window_charge(struct wire *wire, const struct engine_qp *qp, const struct packet *request);
void window_wait(struct link *link, struct link_sender *sender);
bool window_serve_waiters(struct wire *wire);

/* receive.c */
void receive_init(struct wire *wire);
bool receive_from_socket(struct wire *wire, unsigned int device);
void receive_count_overflows(struct wire *wire, unsigned int device);

/* deliver.c */

/*
 * `arrival` is the first UDP payload in `size` bytes from a peer. Delivers it, and perhaps some
 * that follow, and returns how many. `arrival->path.ip_id` is a guess, which is put right.
 */
uint32_t deliver_datagrams(struct wire *wire, struct wire_arrival *arrival, uint32_t size);
void deliver_forwarded(struct link *link, const void *data, uint32_t size);

/* A finding about packets that may come in floods. Of each kind, only some are reported. */
#define wire_report(wire, its_kind, its_device, ...)                                               \
	(wire_may_report(wire, its_kind) ? (void)finding_note(its_kind, its_device, __VA_ARGS__)   \
					 : (void)0)
bool wire_may_report(struct wire *wire, enum finding_kind kind);

/* steering.c */

/* Needs the fabric's lock. */
void steering_update(struct wire *wire, unsigned int device);

/* Has the device's processes find out their sockets' indexes, unless that was done just now. */
void steering_probe(struct wire *wire, unsigned int device);

/* False if it is no probe. */
bool steering_take_probe(struct wire *wire, unsigned int device, const uint8_t *bytes,
			 uint32_t size);
void steering_keep_house(struct wire *wire, unsigned int device);
