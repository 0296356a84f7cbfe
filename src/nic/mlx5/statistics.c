/* The statistics that an mlx5 device reports: its port's hardware counters, and those of a region.
 */
#include "nic/core/port_counters.h"
#include "nic/util/macros.h"

const struct hw_counter driver_hw_counters[] = {
	{ "rx_write_requests", STAT_RX_WRITE_REQUESTS, false },
	{ "rx_read_requests", STAT_RX_READ_REQUESTS, false },
	{ "rx_atomic_requests", STAT_RX_ATOMIC_REQUESTS, false },
	{ "rx_dct_connect", STAT_NEVER, false },
	{ "out_of_buffer", STAT_OUT_OF_BUFFER, false },
	{ "out_of_sequence", STAT_OUT_OF_SEQUENCE, false },
	{ "duplicate_request", STAT_DUPLICATE_REQUEST, false },
	{ "rnr_nak_retry_err", STAT_RNR_NAK_RETRY_ERR, false },
	{ "packet_seq_err", STAT_PACKET_SEQ_ERR, false },
	{ "implied_nak_seq_err", STAT_NEVER, false },
	{ "local_ack_timeout_err", STAT_LOCAL_ACK_TIMEOUT_ERR, false },
	{ "resp_local_length_error", STAT_RESP_LOCAL_LENGTH_ERROR, false },
	{ "resp_cqe_error", STAT_RESP_CQE_ERROR, false },
	{ "req_cqe_error", STAT_REQ_CQE_ERROR, false },
	{ "req_remote_invalid_request", STAT_REQ_REMOTE_INVALID_REQUEST, false },
	{ "req_remote_access_errors", STAT_REQ_REMOTE_ACCESS_ERRORS, false },
	{ "resp_remote_access_errors", STAT_RESP_REMOTE_ACCESS_ERRORS, false },
	{ "resp_cqe_flush_error", STAT_RESP_CQE_FLUSH_ERROR, false },
	{ "req_cqe_flush_error", STAT_REQ_CQE_FLUSH_ERROR, false },
	{ "req_transport_retries_exceeded", STAT_REQ_TRANSPORT_RETRIES_EXCEEDED, false },
	{ "req_rnr_retries_exceeded", STAT_REQ_RNR_RETRIES_EXCEEDED, false },
	{ "roce_adp_retrans", STAT_NEVER, false },
	{ "roce_adp_retrans_to", STAT_NEVER, false },
	{ "roce_slow_restart", STAT_NEVER, false },
	{ "roce_slow_restart_cnps", STAT_NEVER, false },
	{ "roce_slow_restart_trans", STAT_NEVER, false },
	{ "rp_cnp_ignored", STAT_NEVER, false },
	{ "rp_cnp_handled", STAT_NEVER, false },
	{ "np_ecn_marked_roce_packets", STAT_NEVER, false },
	{ "np_cnp_sent", STAT_NEVER, false },
	{ "rx_icrc_encapsulated", STAT_NEVER, false },
	{ "cc_rx_ce_pkts", STAT_NEVER, true },
	{ "cc_rx_cnp_pkts", STAT_NEVER, true },
	{ "cc_tx_cnp_pkts", STAT_NEVER, true },
};

const unsigned int driver_hw_counter_count = ARRAY_SIZE(driver_hw_counters);
