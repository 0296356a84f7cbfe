#!/bin/bash
# `rtally bridge`: Linux talks through a veth pair to testpmd, which sends everything back.
needs_net_admin=1
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/interfaces.sh
source "$source_root/tests/support/interfaces.sh"
# shellcheck source=tests/support/testpmd.sh
source "$source_root/tests/support/testpmd.sh"

make_pair host0 wire0
ip address add 192.0.2.1/24 dev host0
ip neighbour add 192.0.2.2 lladdr 02:72:74:6c:00:01 dev host0

start_bridge() {
	listen bridge setpriv --bounding-set -all,+net_raw rtally bridge -d mlx5_0 wire0
}

testpmd_launcher=(setpriv --bounding-set -all)
testpmd_start -a "$port0" -- --forward-mode=5tswap
testpmd start

# Linux leaves these checksums unfinished, and checks them when they come back.
start_bridge
traffic udp_echo 192.0.2.2 20
traffic flood wire0 5 100
interrupt bridge
expect_equal "both directions, without echo or what the host sends out" \
	$'wire0 to mlx5_0: 20 frames, 2840 bytes\nmlx5_0 to wire0: 20 frames, 2840 bytes' "$out"

testpmd 'flow create 0 ingress pattern eth / vlan vid is 7 / end actions count / drop / end'
start_bridge
listen tags rtally count -i host0 --json 'ether vlan 7'
traffic mixed host0 200
interrupt bridge
interrupt tags
sent=$(jq -r '.rules[0] | select(.packets > 0) | "\(.packets) \(.bytes)"' <<<"$out")
testpmd 'flow query 0 0 count'
expect_equal "VLAN tags are put back" "$sent" "$(values_of hits) $(values_of bytes)"

start_bridge
traffic tcp_echo 192.0.2.2 300000
echo 0 >/proc/sys/net/ipv6/conf/host0/disable_ipv6
ip address add 2001:db8::1/64 dev host0 nodad
ip neighbour add 2001:db8::2 lladdr 02:72:74:6c:00:01 dev host0
traffic tcp_echo 2001:db8::2 300000
echo 1 >/proc/sys/net/ipv6/conf/host0/disable_ipv6
interrupt bridge
expect_match "merged frames are announced" 'offloads merge frames' "$err"
expect_equal "and cut to size" '' "$(grep -E 'refused|exceed' <<<"$err" || :)"
expect_equal "with good checksums" 0 "$(nstat -asz TcpInCsumErrors | awk 'NR == 2 { print $2 }')"

start_bridge
traffic udp_merged 192.0.2.2
interrupt bridge
expect_match "what cannot be cut is reported" '1 frames were counted but not put in a queue' "$err"

start_bridge
ip link set dev wire0 down
wait_until "the fall is noticed" grep -q 'wire0 has gone down' bridge.err
testpmd stop 'start tx_first'
wait_until "frames that cannot leave are reported" grep -q 'refused.*Network is down' bridge.err
bring_up wire0 host0
traffic udp_echo 192.0.2.2 1
testpmd_quit
kill -STOP "${listeners[bridge]}"
traffic flood host0 60000 1500
ip link delete host0
kill -CONT "${listeners[bridge]}"
expect_end bridge 1
expect_match "an interface that vanishes" 'wire0 has disappeared' "$err"
dropped=$(sed -n 's/.*the kernel dropped \([0-9]*\) frames.*/\1/p' <<<"$err")
expect_match "each frame is passed or reported" "wire0 to mlx5_0: $((60001 - dropped)) frames" "$out"

# expect_refusal MESSAGE ARGUMENT...
expect_refusal() {
	expect_status 1 rtally bridge "${@:2}"
	expect_match "bridge ${*:2}" "$1" "$err"
}

ip link add name host0 up type veth peer name wire0
expect_refusal 'wire0 is down' wire0
expect_refusal "no interface called 'absent'" absent
expect_refusal 'its own frames back' lo
expect_refusal 'not an Ethernet interface' any
expect_refusal mlx5_9 -d mlx5_9 host0
expect_status 1 setpriv --bounding-set -net_raw rtally bridge host0
expect_match "without the capability" 'needs CAP_NET_RAW' "$err"
