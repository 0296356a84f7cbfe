#!/bin/bash
# Two nodes on a link whose queue is shorter than a window, so that it drops the end of each burst.
needs_net_admin=1
stage=(tests/wire_checked_data)
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/nodes.sh
source "$source_root/tests/support/nodes.sh"

add_namespace a 1
add_namespace b 2
for node in a b; do
	inside $node tc qdisc replace dev eth0 root tbf rate 1gbit burst 16k limit 32k
done

expect_drops() {
	(($(inside b tc -json -statistics qdisc show dev eth0 | jq '.[0].drops') > 0)) || fail "nothing was dropped"
}

between tcp "$build/tests/wire_checked_data" rc
expect_drops
between tcp ib_write_bw -F -s 1048576 -n 5
expect_report server '.rx_write_requests == 5'
between tcp ib_read_bw -F -s 200000 -n 5
expect_report server '.rx_read_requests == 5'
between tcp ib_send_bw -F -s 65536 -n 5 -q 4
