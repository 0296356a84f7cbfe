#!/bin/bash
# iproute2's rdma against the software NIC, as text and as JSON.
stage=(tests/stats_workload)
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/statistics.sh
source "$source_root/tests/support/statistics.sh"

rdma=(rtally run --devices 2 -- rdma)

# expect_text REGEX ARGUMENT...
expect_text() {
	expect_status 0 "${rdma[@]}" "${@:2}"
	expect_match "rdma ${*:2}" "$1" "$(unfolded "$out")"
}

# expect_json EXPECTED FILTER ARGUMENT...
expect_json() {
	expect_status 0 "${rdma[@]}" -j "${@:3}"
	expect_equal "rdma -j ${*:3}" "$1" "$(jq -c "$2" <<<"$out")"
}

# expect_refusal MESSAGE ARGUMENT...
expect_refusal() {
	local said
	said=$("${rdma[@]}" "${@:2}" 2>&1) && fail "rdma ${*:2} succeeded"
	expect_match "rdma ${*:2}" "$1" "$said"
}

change() {
	expect_status 0 "${rdma[@]}" "$@"
}

start_workload rtally run --devices 2 -- "$build/tests/stats_workload" mlx5_1 3
order qp
first=$answer
order_ok 'odp 1048576' 'write 1048576' 'discard 16'
pid=$("${rdma[@]}" -j res show ctx | jq '.[0].pid')
owner="pid $pid comm stats_workload"
expect_equal "the owner" stats_workload "$(<"/proc/$pid/comm")"

expect_text '^1: mlx5_1: node_type ca (protocol roce )?fw [0-9.]+ node_guid 0072:74ff:fe6c:0002' dev
expect_text '^link mlx5_1/1 state ACTIVE physical_state LINK_UP netdev rtally1' link
expect_text '^netns shared .*copy-on-fork on' sys
expect_json '["mlx5_0","mlx5_1"]' 'map(.ifname)' -d dev
expect_refusal 'not supported' dev set mlx5_0 name other

expect_text '^1: mlx5_1: pd 1 cq 1 qp 1 cm_id 0 mr 2 ctx 1 srq 0' res
expect_text "^link mlx5_1/1 lqpn $first rqpn $first type RC state RTS .*$owner" res show qp
expect_text "lqpn $first " res show qp link mlx5_1/1 lqpn "$first"
expect_text "^dev mlx5_1 cqn 0 cqe [0-9]+ users 2 .*ctxn 0 $owner" res show cq
expect_text "^dev mlx5_1 pdn 0 users 3 ctxn 0 $owner" res show pd
expect_text "^dev mlx5_1 mrn 1 .* mrlen 1048576 pdn 0 $owner drv_odp explicit" -dd res show mr
expect_json '[1]' 'map(.mrn)' res show mr dev mlx5_1 mrn 1

pages=$((1048576 / $(getconf PAGESIZE)))
expect_text "^dev mlx5_1 mrn 1 page_faults $pages page_invalidations 16 page_prefetch 0" \
	stat show mr mrn 1
expect_json "[null,$pages]" 'map(.page_faults)' stat show mr
expect_text '^link mlx5_1/1 rx_write_requests 1 rx_read_requests 0 .* rx_icrc_encapsulated 0 $' stat
expect_json '[0,1]' 'map(.rx_write_requests)' stat show

expect_text 'cc_rx_ce_pkts,cc_rx_cnp_pkts,cc_tx_cnp_pkts' stat mode supported link mlx5_1/1
change stat set link mlx5_1/1 optional-counters cc_tx_cnp_pkts
expect_text '^link mlx5_1/1 optional-counters cc_tx_cnp_pkts' stat mode link mlx5_1/1
expect_json '[null,0]' 'map(.cc_tx_cnp_pkts)' stat show
change stat unset link mlx5_1/1 optional-counters
expect_json '[null,null]' 'map(.cc_tx_cnp_pkts)' stat show

change stat qp set link mlx5_1/1 auto type,pid on
expect_text '^link mlx5_1/1 mode (qp )?auto type,pid on' stat qp mode link mlx5_1/1
order qp
second=$answer
order_ok 'write 64' 'write 64'
expect_text "^link mlx5_1/1 cntn 4 (qp-)?type RC $owner rx_write_requests 2 " stat qp show
expect_refusal 'busy|cannot change' stat qp set link mlx5_1/1 auto type on
expect_refusal 'Invalid argument' stat qp bind link mlx5_1/1 lqpn "$first"

change stat qp set link mlx5_1/1 auto off
change stat qp bind link mlx5_1/1 lqpn "$first" cntn 4
order 'wrong-key 64'
expect_json "[[$first,$second],3,1]" '.[0] | [.lqpn, .rx_write_requests, .resp_remote_access_errors]' \
	stat qp show link mlx5_1/1
change stat qp unbind link mlx5_1/1 cntn 4
expect_json '[]' . stat qp show
change stat qp bind link mlx5_1/1 lqpn "$first"
expect_json '[[5,0]]' 'map([.cntn, .rx_write_requests])' stat qp show

kill -KILL "$pid"
wait $! || :
expect_text '^1: mlx5_1: pd 0 cq 0 qp 0 cm_id 0 mr 0 ctx 0 srq 0' res
expect_json '[]' . stat qp show
expect_json '[0,4]' 'map(.rx_write_requests)' stat show

rtally run --devices 2 -- ibv_srq_pingpong -q 4 -g 3 >server.out 2>&1 &
wait_until "the server has its queues" is_listening 18515
expect_text '^dev mlx5_0 srqn 0 type BASIC lqpn [0-9]+-[0-9]+ pdn 0 pid [0-9]+' res show srq
