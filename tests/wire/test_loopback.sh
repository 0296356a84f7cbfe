#!/bin/bash
# Stock programs between two nodes on loopback addresses, with no namespace between them.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/nodes.sh
source "$source_root/tests/support/nodes.sh"
# shellcheck source=tests/support/tshark.sh
source "$source_root/tests/support/tshark.sh"

expect_match "the address is GID 3" 'GID\[  3\]:.*::ffff:127.0.0.2, RoCE v2' "$(on a -- ibv_devinfo -v)"
expect_equal "GUIDs differ" 2 "$({ on a -- ibv_devices && on b -- ibv_devices; } | grep mlx5 | sort -u | wc -l)"

node_options=(--check)
for transport in rc uc ud srq; do
	between tcp "ibv_${transport}_pingpong" -g 3 -c -n 200 -s 2501
done
between tcp ibv_rc_pingpong -g 3 -c -n 200 -e
between tcp ibv_rc_pingpong -g 3 -c -n 5 -s 3000000 -m 256
between_cm_examples
serve a cm -- udaddy
connect b -- udaddy -s "${address[a]}"
expect_report server '.unicast_rcv_packets == 10 + .cm_rx_msgs'

node_options=()
between tcp ibv_xsrq_pingpong -g 3 -n 100 -s 2501
between tcp ibv_xsrq_pingpong -g 3 -n 5 -s 200000 -m 256
between tcp ibv_uc_pingpong -g 3 -c -n 20 -s 50000
between tcp ib_write_lat -F -n 100
between tcp ib_write_bw -F -q 200 -t 8 -n 20 --noPeak
expect_report server '.rx_write_requests == 4000'
between cm ib_read_bw -F -R -n 50 -s 1048576

node_options=(--udp-port 14791 --no-udp-offload)
between tcp ibv_rc_pingpong -g 3 -c -n 20 -s 100000

# Faults, a capture and the counters of both sides.
node_options=()
send_bw=(ib_send_bw -F -n 200 -s 2501 -m 1024 -t 8 -u 12)
serve a tcp --fault 'rnr --rate 5%' --fault 'drop --answers --rate 5%' --fault 'delay 1ms --answers --rate 5%' \
	-- "${send_bw[@]}"
connect b --capture client.pcapng --fault 'drop --rate 5%' --fault 'delay 1ms --rate 5%' \
	-- "${send_bw[@]}" "${address[a]}"
expect_report client '.packet_seq_err > 0 and .rnr_nak_retry_err > 0 and .findings == 0'
expect_report server '.out_of_sequence > 0 and .faults_fired > 0 and .findings == 0'
rows=$(tshark_fields client.pcapng infiniband.bth -e frame.len -e frame.packet_flags_direction -e ip.src)
expect_equal "sent" "$(counted client.json xmit)" "$(grep '2,127.0.0.3$' <<<"$rows" | packets_and_bytes)"
expect_equal "received" "$(counted client.json rcv)" "$(grep '1,127.0.0.2$' <<<"$rows" | packets_and_bytes)"
expect_equal "ICRCs" "$(wc -l <<<"$rows")" "$(right_icrcs client.pcapng)"

# A long message is not copied on its way out, unless a capture needs it. rping's data is text.
serve a cm -- "$rping" -s -a "${address[a]}" -V -C 1 -S 50000
connect b --capture long.pcapng -- "$rping" -c -V -C 1 -S 50000 -a "${address[a]}"
expect_match "the response to a long read is captured" 'rdma-ping-0: ABC' "$(
	tshark_fields long.pcapng 'infiniband.bth.opcode == 0x0d' -o data.show_as_text:TRUE -e data.text
)"

# Within a node, traffic stays in shared memory.
udp_datagrams() {
	awk '$1 == "Udp:" && $5 + 0 { print $5 }' /proc/net/snmp
}
serve a tcp -- ibv_rc_pingpong -g 3 -n 1000
before=$(udp_datagrams)
connect a -- ibv_rc_pingpong -g 3 -n 1000 127.0.0.1
(($(udp_datagrams) - before < 100)) || fail "local traffic went through UDP"

# The node's first process takes the connection manager's packets, until it is stopped.
serve a tcp -- ibv_rc_pingpong -g 3
idle=$server
pid=$(on a -- rtally stat qp --json | jq '.qps[0].pid')
kill -STOP "$pid"
sleep 0.4
between_cm_examples
kill -KILL "$pid"
wait "$idle" || :
