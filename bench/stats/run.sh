#!/bin/bash
# A dump of regions against rdma(8), and a scrape against node_exporter's infiniband collector.
# shellcheck source=bench/common.sh
source "$(dirname "$0")/../common.sh"
# shellcheck source=tests/support/statistics.sh
source "$root/tests/support/statistics.sh"

# compare_times WORK UNIT: from the seconds in the files `ours` and `peer`.
compare_times() {
	print_row "$1" "1000 * $(take_median ours)" "1000 * $(take_median peer)" "$2" '<=1'
}

# cpu_seconds OUTPUT COMMAND...: the software NIC answers inside the caller, so this is all the work.
cpu_seconds() {
	local TIMEFORMAT='%3U %3S'
	{ time "${@:2}" >"$1"; } 2>&1 | awk '{ print $1 + $2 }'
}

measure_dump() {
	local regions=100000 filter='[length, add]' round
	start_workload rtally run -- "$build/tests/stats_workload" mlx5_0 0
	order qp
	order_ok "many $((regions - 1))" 'write 64'
	for ((round = 0; round < 15; round++)); do
		cpu_seconds ours.json rtally run -- rtally stat mr --json >>ours
		cpu_seconds peer.json rtally run -- rdma -j stat show mr >>peer
	done
	[[ $(jq -c ".mrs | map(.counters.page_faults) | $filter" ours.json) == "[$regions,1]" &&
		$(jq -c "map(.page_faults) | $filter" peer.json) == "[$regions,1]" ]] ||
		fail "the dumps are wrong"
	compare_times "dump of 100,000 regions, against rdma -j stat show mr" "ms of CPU"
	stop_jobs
}

# The software NIC's own tree has every file of a ConnectX's.
copy_tree() {
	local device
	for device in mlx5_{0..7}; do
		mkdir -p "sys/class/infiniband/$device"
		(cd "sys/class/infiniband/$device" && rtally run -- cp -rL --no-preserve=mode \
			/sys/class/infiniband/mlx5_0/{board_id,hca_type,ports} .)
		put "$device/fw_ver" 16.35.1012
		put "$device/ports/1/counters/port_rcv_data" 1000
	done
}

# measure_scrape TREE_DESCRIPTION
measure_scrape() {
	local peer_url=http://127.0.0.1:9100/metrics round
	start_exporter --sysfs sys
	prometheus-node-exporter --web.listen-address 127.0.0.1:9100 --path.sysfs "$scratch/sys" \
		--collector.disable-defaults --collector.infiniband --web.disable-exporter-metrics \
		2>peer.log &
	wait_until "node_exporter listens" is_listening 9100
	for ((round = 0; round < 101; round++)); do
		fetch -o ours.txt --write-out '%{time_total}\n' "$url" >>ours
		fetch -o peer.txt --write-out '%{time_total}\n' "$peer_url" >>peer
	done
	[[ $(grep -c '^rdma_port_rcv_bytes_total.* 4000$' ours.txt) == 8 &&
		$(grep -c '^node_infiniband_port_data_received_bytes_total.* 4000$' peer.txt) == 8 ]] ||
		fail "the scrapes are wrong"
	compare_times "scrape of 8 devices $1, against node_exporter" ms
	stop_jobs
}

measure_dump
copy_tree
measure_scrape "with hw_counters"
# Debian 12's node_exporter does not read that folder, so without it both do the same work.
rm -r sys/class/infiniband/*/ports/1/hw_counters
measure_scrape "without hw_counters"
