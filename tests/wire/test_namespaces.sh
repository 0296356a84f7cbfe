#!/bin/bash
# Nodes in network namespaces of their own: IPv6, MTUs, NAT, and a peer that is killed.
needs_net_admin=1 needs_mounts=1
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/nodes.sh
source "$source_root/tests/support/nodes.sh"

add_namespace a 1
add_namespace b 2

expect_match "the MTU follows the interface" 'active_mtu:\s+1024' "$(on a -- ibv_devinfo)"
expect_match "and so does the subnet" '192.0.2.1/24' "$(on a -- ip address show dev rtally0)"

mount -t tmpfs tmpfs /dev/shm
for own in 127.0.0.2 ::1; do
	env -u RTALLY_FABRIC "${unprivileged[@]}" rtally run --address $own --peers $own -- true
done
expect_match "each address has its own default fabric" '^rtally-[0-9]+-\.\.1 rtally-[0-9]+-127.0.0.2$' \
	"$(cd /dev/shm && echo *)"

expect_status 1 env -u RTALLY_FABRIC "${unprivileged[@]}" rtally stat
expect_match "an idle node is not named" 'For a software one' "$err"
env -u RTALLY_FABRIC "${unprivileged[@]}" rtally run --address ::1 --peers ::1 -- sleep 60 &
names_node() {
	[[ $(env -u RTALLY_FABRIC "${unprivileged[@]}" rtally stat 2>&1) == *'--fabric /dev/shm/rtally-'*-..1 ]]
}
wait_until "a running node is named" names_node
kill $!
wait $! || :

# The port of a program that is killed is free at once.
kill_a_server
between_cm_examples
serve a cm -- udaddy
connect b -- udaddy -s "${address[a]}"
for transport in rc uc ud; do
	between tcp "ibv_${transport}_pingpong" -g 3 -c -n 20 -s 1000
done
for operation in send write read atomic; do
	between cm "ib_${operation}_bw" -F -R -n 20
done

# perftest exits with a connection open, so its run sends the last packet.
for node in a b; do
	inside $node nft -f - <<-END
		table ip traffic {
			counter sent {}
			chain output {
				type filter hook output priority 0
				oif eth0 udp dport 4791 counter name sent
			}
		}
	END
done
sent_by() {
	inside "$1" nft --json list counter ip traffic sent | jq '[.nftables[].counter.packets] | add'
}
node_options=(--no-udp-offload)
between cm ib_write_bw -F -R -b -n 5 -s 100
node_options=()
expect_report server ".port_xmit_packets == $(sent_by a)"
expect_report client ".port_xmit_packets == $(sent_by b)"

FI_VERBS_GID_IDX=3 between tcp fi_pingpong -p verbs -e dgram -I 10 -S 64

# Packets above the MTU are not fragmented. Under --check they do not even reach the kernel.
for check in '' --check; do
	serve a tcp -- ibv_rc_pingpong -g 3 -m 4096
	! on b $check --report=client.json -- ibv_rc_pingpong -g 3 -m 4096 192.0.2.1 &>/dev/null ||
		fail "-m 4096 worked"
	kill "$server"
	wait "$server" || :
	expect_report client '.port_xmit_discards > 0 and .port_xmit_discards == .port_xmit_packets'
done
expect_equal "the peer is not blamed" mtu-above-port "$(jq -r '.findings[].kind' client.json | sort -u)"

# An address among --peers to which there is no route.
peers=192.0.2.0/24,198.51.100.1
node_command b
"${run[@]}" --check -- rping -c -a 198.51.100.1 2>client.out &
wait_until "the failure is reported" grep -q 'cannot-send: .*198.51.100.1: Network is unreachable' client.out
kill $!
wait $! || :
peers=192.0.2.0/24

# NAT that changes only the source port.
inside b nft -f - <<-END
	table ip nat {
		chain out {
			type nat hook postrouting priority 100
			udp dport 4791 snat to 192.0.2.2:999
		}
	}
END
serve a tcp -- ibv_rc_pingpong -g 3
! on b --report=client.json -- ibv_rc_pingpong -g 3 192.0.2.1 &>/dev/null || fail "RoCE crossed NAT"
kill "$server"
wait "$server" || :
expect_finding server wrong-icrc 'NAT'
expect_finding client no-response 'on that node'
inside b nft flush ruleset

address=([a]=2001:db8::1 [b]=2001:db8::2)
peers=2001:db8::/64
node_options=(--check)
between_cm_examples
serve a cm -- udaddy -b "${address[a]}"
connect b -- udaddy -s "${address[a]}"
expect_report server '.unicast_rcv_packets == 10 + .cm_rx_msgs'
