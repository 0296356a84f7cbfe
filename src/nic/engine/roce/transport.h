/* What the files of this folder share. */
#pragma once

#include "nic/engine/fault/fault.h"
#include "nic/engine/roce/roce.h"
#include "nic/engine/roce/tap.h"

#define RETRY_FOR_EVER 7

/* Whether that packet has been sent, and is not acknowledged. */
static inline bool requester_awaits(const struct requester *requester, uint32_t psn)
{
	return psn_distance(requester->oldest.psn, psn) <
	       psn_distance(requester->oldest.psn, requester->new_psn);
}

/* All but a message's last packet must be exactly one MTU long, and the last may be no longer. */
static inline bool run_fits_mtu(const struct packet *run, uint32_t length, enum ibv_mtu mtu)
{
	return likely(run->mtu == mtu) ||
	       (packet_traits(run) & IS_LAST && length <= mtu_bytes(MIN(run->mtu, mtu)));
}

/* Faults and taps look at the payload, so for them it is copied to the link's buffer. */
static inline bool can_send_in_place(const struct engine_qp *qp, const struct link *link,
				     const struct packet *run)
{
	return unlikely(link_encodes_in_place(link, run)) && !qp->faults &&
	       !port_is_tapped(qp->engine, qp->port);
}

/*
 * port.c. A packet for a QP that does not exist has NULL for `qp`, and counts on the port alone.
 * For `data`, see tap_sent().
 */
void port_count_sent(const struct engine_qp *qp, const struct packet *packet, const void *data);
void port_count_received(const struct engine_qp *qp, const struct rx_packet *rx);
void port_count_multicast_sent(const struct engine_qp *qp, const struct packet *packet,
			       const void *data);
void port_count_multicast_received(const struct rx_packet *rx);
void port_count_gsi_sent(struct engine *engine, unsigned int device, const struct packet *packet,
			 const void *data);
void port_count_gsi_received(unsigned int device, const struct rx_packet *rx);

/* requester.c */
bool requester_transmit(struct engine_qp *qp);

/* completer.c */
void completer_receive(struct engine_qp *qp, const struct rx_packet *rx);

/* retry.c */
void retry_start_timer(struct engine_qp *qp);
void retry_timer_expired(struct timer *timer);
void retry_grow_congestion_window(struct requester *requester, uint32_t acknowledged);

/* A NAK or a later response has shown that a packet was lost. */
void retry_after_gap(struct engine_qp *qp, enum stat_id cause);
void retry_after_rnr_nak(struct engine_qp *qp, unsigned int timer_code);

/* Pauses a QP that has been reset until no response to its earlier requests can arrive. */
void retry_begin_time_wait(struct engine_qp *qp);

/* responder.c */
enum rx_result responder_receive(struct engine_qp *qp, struct rx_packet *rx);

/* execute.c */

/* A request that is being served. */
struct request {
	struct engine_qp *qp;
	struct rx_packet *rx;
	const struct packet *packet;
	const uint8_t *data;
	unsigned int traits; /* enum opcode_traits */

	struct receive_queue *queue;
	struct accessor who;
	uint64_t original;		   /* the result of an atomic operation */
	enum ibv_wc_status receive_status; /* for the receive request, if one is held */
	bool hit_by_fault;
};

/* The IBV_ACCESS_* bits that a request with those enum opcode_traits needs. */
unsigned int rights_needed(unsigned int traits);
bool request_fits_mtu(const struct request *request);

/*
 * These return the syndrome to respond with: SYNDROME_ACK, or a NAK.
 * The first checks that the QP takes such a request at all, and finds `queue` and `who`.
 */
enum syndrome execute_check(struct request *request);

/* A read is only checked. execute_read() then fetches its data, a run at a time. */
enum syndrome execute_request(struct request *request);

/* `*payload` is the buffer from link_reserve(). It is set to NULL unless this fills it. */
enum syndrome execute_read(const struct request *request, uint32_t offset,
			   const struct packet *response, void **payload);

/* Finds the saved result of a duplicate. False if it is too old to be awaited any more. */
bool execute_recall_atomic(struct request *request);

/* datagram.c */
bool datagram_transmit(struct engine_qp *qp);
enum rx_result datagram_receive(struct engine_qp *qp, const struct rx_packet *rx);
