#!/bin/bash
# Stock perftest over the software NIC, against UCX's shared-memory transports and against
# Soft-RoCE on a real kernel.

# The first boot downloads the kernel, which cannot be done from inside the namespace.
[[ -n ${RTALLY_BENCH_ISOLATED:-} ]] ||
	REAL_KERNEL_CPUS=1 "$(dirname "$0")/../../scripts/real-kernel" true || exit

# shellcheck source=bench/common.sh
source "$(dirname "$0")/../common.sh"
# shellcheck source=bench/transport/perftest.sh
source "$root/bench/transport/perftest.sh"

# Figures depend on which cores the two processes get, so they take many rounds to settle.
rounds=15

# ucx COLUMN OPTION...
ucx() {
	local -x UCX_TLS=sm,self
	serve_and_connect ucx_perftest -f "${@:2}" | tail -n 1 | awk -v column="$1" '{ print $column }'
}

for ((round = 0; round < rounds; round++)); do
	send_latency 200000 rtally run -- >>send
	ucx 2 -t tag_lat -s 8 -n 500000 >>peer
	for operation in write read atomic; do
		figure 5 8 20000 rtally run -- "ib_${operation}_lat" >>"$operation"
	done
done
send=$(take_median send)
print_row "ib_send_lat, 8 bytes, against ucx_perftest tag_lat" "$send" "$(take_median peer)" us '<=2'
print_row "ib_write_lat, 8 bytes, against ib_send_lat" "$(take_median write)" "$send" us '<=10'
print_row "ib_read_lat, 8 bytes, against ib_send_lat" "$(take_median read)" "$send" us '<=2.5'
print_row "ib_atomic_lat, against ib_send_lat" "$(take_median atomic)" "$send" us '<=2.5'

perftest_options=(--events)
for ((round = 0; round < rounds; round++)); do
	send_latency 10000 rtally run -- >>ours
	"$build/bench/bench_wake_up" >>peer
done
perftest_options=()
print_row "ib_send_lat -e, against a wake-up through a pipe" \
	"$(take_median ours)" "$(take_median peer)" us '<=2'

for ((round = 0; round < rounds; round++)); do
	figure 5 8 1000000 rtally run -- ib_write_bw >>rate
	ucx 8 -t tag_bw -s 8 -n 2000000 >>peer-rate
	figure 4 4096 300000 rtally run -- ib_write_bw >>ours
	ucx 6 -t tag_bw -s 4096 -n 300000 >>peer
done
print_row "ib_write_bw, 8 bytes, against ucx_perftest tag_bw" \
	"$(take_median rate)" "$(take_median peer-rate) / 1e6" Mpps '>=1'
print_row "ib_write_bw, 4 KiB, against ucx_perftest tag_bw" \
	"$(take_median ours)" "$(take_median peer)" MiB/s '>=1'

for ((round = 0; round < rounds; round++)); do
	write_bandwidth 10000 rtally run -- >>pinned
	ucx 6 -t tag_bw -s 1048576 -n 10000 >>peer
	perftest_options=(--odp)
	write_bandwidth 10000 rtally run -- >>on-demand
	perftest_options=()
done
slowest=$(sort -g pinned | sed -n 1p) slowest_peer=$(sort -g peer | sed -n 1p)
pinned=$(take_median pinned)
print_row "ib_write_bw, 1 MiB, against ucx_perftest tag_bw" "$pinned" "$(take_median peer)" MiB/s '>=1.2'
print_row "The same in each one's slowest round" "$slowest" "$slowest_peer" MiB/s '>=1.2'
print_row "ib_write_bw, 1 MiB, on demand against pinned" "$(take_median on-demand)" "$pinned" MiB/s '>=0.9'

(cd "$root" && REAL_KERNEL_TIMEOUT=900 scripts/real-kernel bench/transport/guest.sh "$build") >guest
for column in latency:ours latency:peer bandwidth:ours bandwidth:peer; do
	awk -v key="$column" '$1 == key { print $2 }' guest >"$column"
done
print_row "ib_send_lat in the guest, against Soft-RoCE" \
	"$(take_median latency:ours)" "$(take_median latency:peer)" us '<=0.1'
print_row "ib_write_bw in the guest, against Soft-RoCE" \
	"$(take_median bandwidth:ours)" "$(take_median bandwidth:peer)" MiB/s '>=10'
