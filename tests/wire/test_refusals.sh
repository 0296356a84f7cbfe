#!/bin/bash
# What a node refuses, and what it then says: options, addresses, ports, strangers and bad packets.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/nodes.sh
source "$source_root/tests/support/nodes.sh"

# refused STATUS PATTERN OPTION...
refused() {
	expect_status "$1" rtally run "${@:3}" -- touch started
	expect_match "${*:3}" "$2" "$err"
	[[ ! -e started ]] || fail "the command was started"
}

own=(--address 127.0.0.2)
refused 2 'needs --peers' "${own[@]}"
refused 2 'go with --address' --peers 127.0.0.3
refused 2 'go with --address' --udp-port 5000
refused 2 "not 'localhost'" --address localhost --peers 127.0.0.3
refused 2 "not ''" --address 127.0.0.2, --peers 127.0.0.3
refused 2 'too long' --address "$(printf '1%.0s' {1..200})" --peers 127.0.0.3
for bad in 0.0.0.0 224.0.0.1 :: fe80::1; do
	refused 2 'cannot be a wildcard, multicast or link-local' --address $bad --peers 127.0.0.3
done
for bad in 0.0.0.0 224.0.0.1 224.0.0.0/4 255.255.255.255; do
	refused 2 'peers cannot have a wildcard, multicast or link-local' "${own[@]}" --peers $bad
done
for bad in :: fe80::/64 fe80::1 ff02::1; do
	refused 2 'peers cannot have a wildcard, multicast or link-local' --address ::1 --peers $bad
done
for wide in 0.0.0.0/0 0.0.0.0/1 224.0.0.0/2 127.255.255.255/8; do
	expect_status 0 rtally run "${own[@]}" --peers $wide -- true
done
expect_status 0 rtally run --address ::1 --peers ::/0 -- true
refused 2 'address cannot have a broadcast' --address 127.255.255.255 --peers 127.0.0.3
refused 2 'peers cannot have a broadcast' "${own[@]}" --peers 127.255.255.255
refused 2 'twice' --address 127.0.0.2,127.0.0.2 --peers 127.0.0.3
refused 2 'at most 16' --address "$(seq -s, -f '127.0.1.%g' 17)" --peers 127.0.0.3
refused 2 'at most 64' "${own[@]}" --peers "$(seq -s, -f '127.0.1.%g' 65)"
for bad in 33 -1 '' 8x; do
	refused 2 'from 0 to 32' "${own[@]}" --peers "127.0.0.0/$bad"
done
refused 2 'all IPv4, or all IPv6' "${own[@]}" --peers ::1
refused 2 'needs that many addresses' "${own[@]}" --peers 127.0.0.3 --devices 2
refused 2 'kept for software devices' --address 198.19.0.1 --peers 127.0.0.3
refused 1 '192.0.2.1 is not an address of this host' --address 192.0.2.1 --peers 127.0.0.3

udp_sockets() {
	ss -Hlun | wc -l
}

# Without the options there is no socket.
rtally run -- ibv_rc_pingpong -g 3 >/dev/null &
wait_until "the server listens" tcp_listens a
expect_equal "a plain run has no UDP socket" 0 "$(udp_sockets)"
refused 1 'in use without --address' "${own[@]}" --peers 127.0.0.3
kill $!
wait $! || :

# A server that never gets a client keeps the node open.
serve a tcp -- ibv_rc_pingpong -g 3
refused 1 'UDP port 4791 of 127.0.0.2 is taken.*rdma_rxe' "${own[@]}" --peers $peers
refused 1 'in use with another --address' --fabric node-a --address 127.0.0.4 --peers $peers
refused 1 'in use with other --peers' --fabric node-a "${own[@]}" --peers 127.0.0.0/8
expect_status 0 rtally run "${own[@]}" --peers $peers --udp-port 4792 -- ibv_devinfo

# send FROM WHAT: prints how many answers came.
send() {
	python3 "$source_root/tests/wire/peer.py" "$1" 127.0.0.2 "$2"
}

expect_equal "a stranger is not answered" 0 "$(send 127.0.0.4 dreq)"
for bad in translated empty long version qkey class cnp; do
	expect_equal "nor is a packet that is $bad" 0 "$(send 127.0.0.3 $bad)"
done
expect_equal "a peer is" "1 1" "$(send 127.0.0.3 dreq) $(send 127.0.0.3 marked)"
expect_equal "the port shows the counts" "1 1 5" "$(cd / && rtally run --fabric "$scratch/node-a" -- \
	cat /sys/class/infiniband/mlx5_0/ports/1/{hw_counters/rx_icrc_encapsulated,counters/port_rcv{_constraint,}_errors} | xargs)"
kill "$server"
wait "$server" || :
expect_report server '.rp_cnp_ignored == 1 and .np_ecn_marked_roce_packets == 1 and .port_xmit_packets == 2'
expect_finding server unlisted-peer 'from 127.0.0.4 is dropped.*--peers'
expect_finding server wrong-icrc 'from 127.0.0.3.*NAT'
expect_finding server malformed-packet '0 bytes from 127.0.0.3'

udp_counter() {
	nstat --json --noupdate --ignore --zeros "$1" | jq ".kernel.$1"
}

has_read_all() {
	[[ $(ss -Hlun 'sport = 4791' | awk '{ print $2 }') == 0 ]]
}

# No datagram follows the last that the full socket drops, and the program is killed.
serve a tcp -- ibv_rc_pingpong -g 3
pid=$(on a -- rtally stat qp --json | jq '.qps[0].pid')
before=$(udp_counter UdpRcvbufErrors)
kill -STOP "$pid"
send 127.0.0.3 flood >/dev/null
kill -CONT "$pid"
wait_until "the socket is empty" has_read_all
kill -KILL "$pid"
wait "$server" || :
expect_report server ".udp_overflows > 0 and .udp_overflows == $(udp_counter UdpRcvbufErrors) - $before"

# The port may be taken after the run has started.
# shellcheck disable=SC2016 # for the inner shell
on a --report=late.json -- sh -c '
	rtally run --fabric other --address 127.0.0.2 --peers 127.0.0.3 -- ibv_rc_pingpong -g 3 &
	until [ -n "$(ss -Hltn)" ]; do sleep 0.02; done
	! ibv_devinfo; status=$?
	kill $!; wait; exit $status' >/dev/null 2>&1 || fail "a device was opened without its port"
expect_finding late port-unavailable 'UDP port 4791 of 127.0.0.2 is taken'

# fails tcp|cm COMMAND...: a server on a, and a client on b that must not succeed.
fails() {
	serve a "$1" -- "${@:2}"
	! on b --report=client.json -- "${@:2}" 127.0.0.2 >client.out 2>&1 || fail "${*:2} succeeded"
	kill "$server" 2>/dev/null || :
	wait "$server" || :
}

fails tcp ibv_rc_pingpong -g 1
expect_finding server invalid-modify 'link-local.*use GID index 3'
fails tcp ibv_rc_pingpong -g 2
expect_finding client not-on-wire 'RoCE v1.*use GID index 3'
expect_report client '.port_xmit_constraint_errors > 0'
expect_report server '.port_rcv_packets == 0'

serve a tcp --udp-port 4792 -- ibv_rc_pingpong -g 3
! on b --report=client.json -- ibv_rc_pingpong -g 3 127.0.0.2 &>/dev/null || fail "the ports differ"
kill "$server"
wait "$server" || :
expect_finding client no-response 'UDP port 4791 is its port too and open both ways$'

! on b --report=client.json -- rping -c -a 192.0.2.1 2>/dev/null || fail "rping left --peers"
expect_finding client cm-no-route 'among --peers'
expect_report client '.port_xmit_packets == 0'

serve a tcp -- ibv_rc_pingpong -g 3
! on b --report=client.json -- rping -c -a 127.0.0.2 2>/dev/null || fail "rping found a listener"
expect_finding client cm-no-listener '127.0.0.2'
kill "$server"
wait "$server" || :

# A listener that is bound to loopback stays off the wire.
serve a cm -- rping -s -a 127.0.0.1
! on b -- rping -c -a 127.0.0.2 2>/dev/null || fail "rping reached a listener on 127.0.0.1"
kill "$server"
wait "$server" || :

on a --report=group.json -- mckey -m 239.1.2.3 -b 127.0.0.2 >/dev/null 2>&1 || :
expect_finding group not-on-wire 'no multicast'
