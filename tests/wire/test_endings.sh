#!/bin/bash
# What follows the end of a program on a node: its peers are told, and late packets are no mistake.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/nodes.sh
source "$source_root/tests/support/nodes.sh"
# shellcheck source=tests/support/tshark.sh
source "$source_root/tests/support/tshark.sh"

# Starts rping, and goes on once it is connected. Pings of this size fill its output's buffer.
start_client="rm -f client.out; rping -c -v -S 5000 -a ${address[a]} >client.out 2>&1 &
	until grep -qs 'ping data' client.out; do sleep 0.02; done"

expect_disconnection() {
	wait_until "the server is disconnected" grep -q 'DISCONNECT EVENT' server.out
	kill "$server" 2>/dev/null || :
	wait "$server" || :
}

# The command does not wait for the program that it kills, which is still dying when the run ends.
for _ in {1..3}; do
	serve a cm -- rping -s -S 5000 -a "${address[a]}"
	on b -- sh -c "$start_client; kill -KILL \$!"
	expect_disconnection
done

# A kill could come between counting a packet and capturing it, so this client is idle by then: it
# waits to print to a pipe that nobody reads, and `stat qp` has waited for its NIC's thread.
mkfifo unread
serve a cm -- rping -s -S 5000 -a "${address[a]}"
on b --report=client.json --capture client.pcapng -- sh -c "
	rping -c -v -S 5000 -a ${address[a]} 1<>unread &
	until grep -q pipe_w /proc/\$!/wchan; do sleep 0.02; done
	rtally stat qp >/dev/null
	kill -KILL \$!"
expect_disconnection
expect_report client '.cm_tx_msgs - .cm_tx_retries == 3'
expect_equal "the DREQ is captured" 1 \
	"$(tshark_fields client.pcapng 'infiniband.mad.attributeid == 0x15' -e ip.src | grep -c "${address[b]}")"
expect_equal "so is all that was counted" "$(counted client.json xmit)" \
	"$(tshark_fields client.pcapng "infiniband.bth && ip.src == ${address[b]}" -e frame.len | packets_and_bytes)"

# A run inside another counts the DREQ for both.
serve a cm -- rping -s -S 5000 -a "${address[a]}"
on b --report=outer.json -- rtally run --report=inner.json -- sh -c "$start_client; kill -KILL \$!"
expect_disconnection
for report in inner outer; do
	expect_report $report '.cm_tx_msgs - .cm_tx_retries == 3'
done

# A program that lives on, running or stopped, keeps its connection and does not hold up a run.
serve a cm -- rping -s -S 5000 -a "${address[a]}"
on b --report=client.json -- sh -c "$start_client; echo \$! >daemon.pid"
expect_report client '.cm_tx_msgs - .cm_tx_retries == 2'
for signal in CONT STOP; do
	kill -$signal "$(<daemon.pid)"
	start=$SECONDS
	for _ in {1..8}; do
		on b -- true
	done
	((SECONDS - start < 8)) || fail "after SIG$signal, each run waited its full second"
done
kill -KILL "$(<daemon.pid)"
kill "$server" 2>/dev/null || :
wait "$server" || :

qp_numbers() {
	on a -- rtally stat qp --json | jq '.qps[].qp'
}

has_two_qps() {
	(($(qp_numbers | wc -l) == 2))
}

# One program keeps the node open, while another makes a QP and destroys it.
serve a tcp --check -- ibv_rc_pingpong -g 3
kept=$(qp_numbers)
on a -- ibv_uc_pingpong -g 3 -p 18516 >/dev/null &
wait_until "there is a second QP" has_two_qps
gone=$(qp_numbers | grep -vx "$kept")
kill "$(on a -- rtally stat qp --json | jq ".qps[] | select(.qp == $gone) | .pid")"
wait $! || :
for packet in "uc $gone" "ud $gone" "uc $((gone + 1))"; do
	# shellcheck disable=SC2086 # two words
	python3 "$source_root/tests/wire/peer.py" "${address[b]}" "${address[a]}" $packet >/dev/null
done
wait_until "the last is reported" grep -q no-peer server.out
kill "$server"
wait "$server" || :
expect_report server '.port_rcv_packets == 3 and .findings == 1'
expect_finding server no-peer "^send of a QP on another node to .*mlx5_0 has had no QP $((gone + 1)) since"
