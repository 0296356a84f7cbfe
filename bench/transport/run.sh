#!/bin/bash
# Stock perftest over the software NIC, against UCX's shared-memory transports and against
# Soft-RoCE on a real kernel.

# The first boot downloads the kernel, which cannot be done from inside the namespace.
[[ -n ${RTALLY_BENCH_ISOLATED:-} ]] || "$(dirname "$0")/../../scripts/real-kernel" true || exit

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
	send_latency 200000 rtally run -- >>ours
	ucx 2 -t tag_lat -s 8 -n 500000 >>peer
done
print_row "ib_send_lat, 8 bytes, against ucx_perftest tag_lat" \
	"$(take_median ours)" "$(take_median peer)" us '<=4'

for ((round = 0; round < rounds; round++)); do
	write_bandwidth 10000 rtally run -- >>pinned
	ucx 6 -t tag_bw -s 1048576 -n 10000 >>peer
	perftest_options=(--odp)
	write_bandwidth 10000 rtally run -- >>on-demand
	perftest_options=()
done
pinned=$(take_median pinned)
print_row "ib_write_bw, 1 MiB, against ucx_perftest tag_bw" "$pinned" "$(take_median peer)" MiB/s '>=1'
print_row "ib_write_bw, 1 MiB, on demand against pinned" "$(take_median on-demand)" "$pinned" MiB/s '>=0.9'

(cd "$root" && REAL_KERNEL_TIMEOUT=900 scripts/real-kernel bench/transport/guest.sh "$build") >guest
for column in latency:ours latency:peer bandwidth:ours bandwidth:peer; do
	awk -v key="$column" '$1 == key { print $2 }' guest >"$column"
done
print_row "ib_send_lat in the guest, against Soft-RoCE" \
	"$(take_median latency:ours)" "$(take_median latency:peer)" us '<=0.1'
print_row "ib_write_bw in the guest, against Soft-RoCE" \
	"$(take_median bandwidth:ours)" "$(take_median bandwidth:peer)" MiB/s '>=10'
