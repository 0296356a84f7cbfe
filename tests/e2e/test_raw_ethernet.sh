#!/bin/bash
# perftest's raw Ethernet programs, between two devices.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"

macs=(02:72:74:6c:00:01 02:72:74:6c:00:02)

has_flow() {
	[[ $(rtally stat flow --json | jq '.flows | length') -gt 0 ]]
}

# Rises while a process spins. On a busy machine an idle poller yields instead of using its time.
spinning() {
	local ticks switches

	ticks=$(awk '{ print $14 + $15 }' "/proc/$1/stat")
	switches=$(awk '/^nonvoluntary_ctxt_switches/ { print $2 }' "/proc/$1/status")
	echo $((ticks + switches / 20))
}

has_spun() {
	(($(spinning "$1") >= $2))
}

# A server makes its flow, posts its buffers and then spins. Earlier frames would be lost.
await_server() {
	local pid

	wait_until "the server has its flow" has_flow
	pid=$(rtally stat flow --json | jq '.flows[0].pid')
	wait_until "the server polls" has_spun "$pid" $(($(spinning "$pid") + 5))
}

# exchange PROGRAM OPTION...: leaves what the two sides printed in $out and $server_out.
exchange() {
	local run=(rtally run --devices 2 -- "$@" -F) server

	timeout 60 "${run[@]}" --server -d mlx5_1 -B "${macs[1]}" -E "${macs[0]}" >server.out 2>&1 &
	server=$!
	await_server
	expect_status 0 "${run[@]}" --client -d mlx5_0 -B "${macs[0]}" -E "${macs[1]}"
	wait "$server" || fail "server of $1: $(<server.out)"
	server_out=$(<server.out)
}

# If `rtally stat` made the fabric, it would have one device and refuse a server that came meanwhile.
rtally run --devices 2 -- true

# No more frames than the server has buffers for, so that it gets all however slowly it runs.
exchange raw_ethernet_bw -s 1024 -n 500
expect_match "frames sent" '^ *1024 +500 ' "$out"
expect_match "frames received" '^ *1024 +500 ' "$server_out"

exchange raw_ethernet_lat -s 64 -n 200
expect_match "round trips" '^ *64 +200 ' "$out"
