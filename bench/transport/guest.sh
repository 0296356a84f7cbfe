#!/bin/bash
# guest.sh BUILD: runs inside scripts/real-kernel, whose own device is Soft-RoCE. Prints a name
# and a figure on each line.
set -euo pipefail
PATH=$1:$PATH
# shellcheck source=tests/support/checks.sh
source tests/support/checks.sh
# shellcheck source=bench/transport/perftest.sh
source bench/transport/perftest.sh

report() {
	local result
	result=$("${@:2}")
	echo "$1 $result"
}

for _ in 1 2 3; do
	report latency:ours send_latency 2000 rtally run --
	report latency:peer send_latency 2000
	report bandwidth:ours write_bandwidth 1000 rtally run --
	# A shallow queue, or its retransmission timer expires while the emulated CPU works.
	perftest_options=(-t 8)
	report bandwidth:peer write_bandwidth 50
	perftest_options=()
done
