/* What the vendors' counter names mean. */
#include <rtally.h>

#include <string.h>

#include "lib/array.h"

static const struct {
	enum rtally_traffic traffic;
	unsigned int unit;
	const char *name;
} traffic_counters[] = {
	/* InfiniBand's own: data is in 4-byte words, whatever the width of the link. */
	{ RTALLY_TRAFFIC_RX_BYTES, 4, "port_rcv_data" },
	{ RTALLY_TRAFFIC_TX_BYTES, 4, "port_xmit_data" },
	{ RTALLY_TRAFFIC_RX_PACKETS, 1, "port_rcv_packets" },
	{ RTALLY_TRAFFIC_TX_PACKETS, 1, "port_xmit_packets" },
	/* efa and bnxt_re */
	{ RTALLY_TRAFFIC_RX_BYTES, 1, "rx_bytes" },
	{ RTALLY_TRAFFIC_TX_BYTES, 1, "tx_bytes" },
	{ RTALLY_TRAFFIC_RX_PACKETS, 1, "rx_pkts" },
	{ RTALLY_TRAFFIC_TX_PACKETS, 1, "tx_pkts" },
	/* Soft-RoCE */
	{ RTALLY_TRAFFIC_RX_PACKETS, 1, "rcvd_pkts" },
	{ RTALLY_TRAFFIC_TX_PACKETS, 1, "sent_pkts" },
};

const char *rtally_record_traffic(const struct rtally_record *record, enum rtally_traffic traffic,
				  unsigned int *unit)
{
	uint64_t value;

	for (size_t i = 0; i < ARRAY_SIZE(traffic_counters); i++) {
		if (traffic_counters[i].traffic == traffic &&
		    rtally_record_find_counter(record, traffic_counters[i].name, &value)) {
			*unit = traffic_counters[i].unit;
			return traffic_counters[i].name;
		}
	}
	return NULL;
}

static const struct {
	const char *name;
	const char *meaning;
} error_counters[] = {
	/* InfiniBand's port counters */
	{ "VL15_dropped", "subnet management packets were dropped for want of buffers" },
	{ "excessive_buffer_overrun_errors", "receive buffers overran: link flow control fails" },
	{ "link_downed", "the link went down" },
	{ "link_error_recovery", "the link had to retrain: check the cable" },
	{ "local_link_integrity_errors", "physical errors passed their limit: check the cable" },
	{ "port_rcv_constraint_errors", "incoming packets failed the partition check" },
	{ "port_rcv_errors", "packets arrived damaged or malformed" },
	{ "port_rcv_remote_physical_errors", "packets arrived marked bad by an earlier hop" },
	{ "port_rcv_switch_relay_errors", "packets could not be forwarded: check the routing" },
	{ "port_xmit_constraint_errors", "outgoing packets failed the partition check" },
	{ "port_xmit_discards", "outgoing packets were dropped: the port was down or congested" },
	{ "symbol_error", "bits were damaged on the wire: check the cable and its modules" },
	/* mlx5 */
	{ "duplicate_request", "a request arrived again: its acknowledgement was lost or late" },
	{ "implied_nak_seq_err", "a read response was lost and the read was sent again" },
	{ "local_ack_timeout_err", "no acknowledgement came in time: loss, or the peer is gone" },
	{ "out_of_buffer", "packets found no receive posted: post receives earlier, or more" },
	{ "out_of_sequence", "packets arrived out of order: loss or reordering on the way here" },
	{ "packet_seq_err", "the peer missed packets, which were sent again" },
	{ "req_cqe_error", "sends, writes or reads completed with an error" },
	{ "req_cqe_flush_error", "sends were flushed because their QP was in the error state" },
	{ "req_remote_access_errors", "the peer refused an access: wrong rkey, range or rights" },
	{ "req_remote_invalid_request", "the peer refused a request as too long or not allowed" },
	{ "req_rnr_retries_exceeded", "a send gave up waiting for the peer to post a receive" },
	{ "req_transport_retries_exceeded", "a request gave up: the peer never answered" },
	{ "resp_cqe_error", "receives completed with an error" },
	{ "resp_cqe_flush_error", "receives were flushed because their QP was in the error state" },
	{ "resp_local_length_error", "a message was longer than the receive buffer" },
	{ "resp_remote_access_errors", "a peer's access was refused: wrong rkey, range or rights" },
	{ "rnr_nak_retry_err", "the peer had no receive posted, so a send had to wait" },
	{ "roce_adp_retrans", "packets were sent again ahead of the timeout: the path loses them" },
	{ "roce_adp_retrans_to", "early retransmission got no answer either" },
	{ "rp_cnp_ignored", "congestion notices were ignored: congestion control is off here" },
	{ "rx_icrc_encapsulated", "RoCE packets arrived with a bad checksum" },
	/* Soft-RoCE */
	{ "completer_retry_err", "requests were sent again after loss or a timeout" },
	{ "out_of_seq_request", "requests arrived out of order: loss on the way here" },
	{ "rcvd_rnr_err", "the peer had no receive posted, so a send had to wait" },
	{ "rcvd_seq_err", "the peer missed packets, which were sent again" },
	{ "retry_exceeded_err", "a request gave up: the peer never answered" },
	{ "retry_rnr_exceeded_err", "a send gave up waiting for the peer to post a receive" },
	{ "send_err", "the network stack refused to send a packet" },
	{ "send_rnr_err", "packets found no receive posted: post receives earlier, or more" },
	/* efa */
	{ "rdma_read_wr_err", "reads completed with an error" },
	{ "rdma_write_wr_err", "writes completed with an error" },
	{ "rx_drops", "incoming packets were dropped" },
};

const char *rtally_explain_error_counter(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(error_counters); i++) {
		if (*error_counters[i].name == *name && !strcmp(error_counters[i].name, name))
			return error_counters[i].meaning;
	}
	return NULL;
}
