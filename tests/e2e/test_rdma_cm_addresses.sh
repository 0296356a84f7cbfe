#!/bin/bash
# Addresses that the machine gains, and links that go down, as rdma_cm sees them.
needs_net_admin=1
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/cm_pair.sh
source "$source_root/tests/support/cm_pair.sh"

expect_unresolved() {
	local said
	said=$(timeout 20 rtally run --devices 2 -- rping -c -C 1 -a "$1" 2>&1) && fail "$1 was reached"
	expect_match "$1 does not resolve" RDMA_CM_EVENT_ADDR_ERROR "$said"
}

ip address add 192.0.2.7/32 dev lo
start_server cm_listens "$rping" -s -V -C 3 -a 192.0.2.7
expect_unresolved 192.0.2.8
expect_status 0 rtally run --devices 2 -- ip link set rtally1 down
expect_unresolved 198.19.0.2
run_client "$rping" -c -V -C 3 -a 192.0.2.7
expect_report client '.rx_read_requests == 3 and .rx_write_requests == 3'
