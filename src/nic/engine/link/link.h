/*
 * A link carries packets to another engine, or back to this one. The transport knows links only
 * through this table of operations. All calls need the engine's lock.
 */
#pragma once

#include "nic/engine/base/engine.h"
#include "nic/engine/packet/network.h"

/* A sender on links: a QP, or the command that injects frames. */
struct link_sender {
	struct tasklet tasklet; /* run when a link has room for it, or `queued` has fallen to 0 */
	unsigned int queued;	/* copies of its packets that wait for room in private memory */
	bool lossless;		/* it waits even for a stalled receiver */
	bool injects;		/* its frames come from outside, and no port has sent them */
	/* Set if a packet was lost for lack of memory, so that the request fails visibly. */
	bool out_of_memory;
};

/* How long a delay fault holds a response. */
struct response_delay {
	uint64_t nanoseconds;
	uint32_t fault_id;
};

struct link;
struct memory_source;

struct link_ops {
	/*
	 * Returns room for packet_data_size() bytes, or NULL if there is none now. Nothing is sent
	 * until send(). The caller may skip send(), or send a packet without data.
	 */
	void *(*reserve)(struct link *link, const struct packet *packet);
	void (*send)(struct link *link, const struct packet *packet);

	/*
	 * For a run that link_encodes_in_place(), instead of filling the buffer from reserve(): the
	 * link reads the payload from registered memory itself. Unless that fails, send() must
	 * follow.
	 */
	bool (*encode_in_place)(struct link *link, const struct packet *run,
				const struct memory_source *source);

	/* Like send(). The requester applies the delay, so that the responder is free to exit. */
	void (*send_delayed)(struct link *link, const struct packet *response,
			     const struct response_delay *delay);

	/*
	 * After reserve() has failed: queues the sender, and runs its tasklet when there is room.
	 */
	void (*wait)(struct link *link, struct link_sender *sender);

	/* Instead of waiting: keeps a copy, and sends it later. ENOBUFS: the link is stalled. */
	int (*enqueue)(struct link *link, struct link_sender *sender, const struct packet *packet,
		       const void *data);

	/*
	 * Only for a lossless link. Delivers the responses that have arrived, and returns whether
	 * the receiver still has to read packets sent up to that value of the link's `position`.
	 */
	bool (*in_flight)(struct link *link, uint32_t position);

	/* Only for the gateway. Takes what another process has given to links_forward(). */
	void (*take_forwarded)(struct link *link, const void *data, uint32_t size);
};

struct link {
	const struct link_ops *ops;
	struct engine *engine;
	bool lossy;    /* it may drop, repeat and reorder packets */
	bool discards; /* it drops everything, and so needs no payload */
	bool stalled;  /* the receiver has read nothing for two seconds, as when in a debugger */
	bool shares_capture;   /* what the peer sends is in this process's capture already */
	uint32_t max_run;      /* the most payload for one descriptor; a multiple of every MTU */
	uint32_t min_in_place; /* the least payload for encode_in_place(); 0 if it has none */
	uint32_t window;       /* if lossy: the most bytes that a QP may have unacknowledged */
	uint32_t ack_interval; /* if lossy: bytes, by charge_per_packet(), between AckReqs */
	uint32_t position;     /* advances with each packet sent */
};

/* Each packet counts as at least this much of a window, for what it takes of a socket's buffer. */
#define SMALLEST_CHARGE 1024

static inline uint32_t charge_per_packet(enum ibv_mtu mtu)
{
	return MAX(mtu_bytes(mtu), SMALLEST_CHARGE);
}

/* A packet as it has come from another node. */
struct wire_arrival {
	unsigned int device;
	struct packet_path path;
	const uint8_t *bytes; /* from the BTH to the ICRC */
	uint32_t size;
};

/* Packets that a link has received, as it hands them to the transport. */
struct rx_packet {
	struct link *link; /* responses go back on it */
	const struct packet *packet;
	const uint8_t *data;
	const struct response_delay *delay; /* or NULL */
	const struct wire_arrival *arrival; /* NULL within a fabric */
	bool may_wait;			    /* RX_NO_BUFFER is allowed */
	uint32_t read_offset; /* 0 at first; after RX_BUSY, the bytes of a read sent so far */
};

enum rx_result {
	RX_DONE,      /* taken or dropped */
	RX_BUSY,      /* no room for a response: retry it before any later packet */
	RX_NO_BUFFER, /* the receive queue is empty but being refilled: retry it soon */
};

static inline void *link_reserve(struct link *link, const struct packet *packet)
{
	return link->ops->reserve(link, packet);
}

static inline bool link_encodes_in_place(const struct link *link, const struct packet *run)
{
	return link->min_in_place && run->length >= link->min_in_place;
}

static inline void link_send(struct link *link, const struct packet *packet)
{
	link->ops->send(link, packet);
}

static inline bool link_in_flight(struct link *link, uint32_t position)
{
	return !link->lossy && link->ops->in_flight(link, position);
}

/* Sends a packet, or queues a copy if the link is full. Returns 0, or enqueue()'s error. */
int link_send_copy(struct link *link, struct link_sender *sender, const struct packet *packet,
		   const void *data);

/* Makes the black hole: a link that discards every packet. */
void link_init_black_hole(struct link *link, struct engine *engine);
