#!/bin/bash
# Stock perftest between two nodes: over veth against UCX's TCP transport, and between two guests
# against Soft-RoCE. A second argument of `host` leaves the guests out.

# The first boot downloads the kernel, which cannot be done from inside the namespace.
[[ -n ${RTALLY_BENCH_ISOLATED:-} || ${2:-} == host ]] ||
	REAL_KERNEL_CPUS=1 "$(dirname "$0")/../../scripts/real-kernel" true || exit

# shellcheck source=bench/common.sh
source "$(dirname "$0")/../common.sh"

rounds=${ROUNDS:-9}

has_own_namespace() {
	[[ $(readlink "/proc/$1/ns/net") != "$(readlink /proc/self/ns/net)" ]]
}

unshare --net sleep 10000 &
other=$!
there=(nsenter --net --target "$other")
wait_until "there is a second namespace" has_own_namespace "$other"
ip link add eth0 up type veth peer name eth0 netns "$other"
ip address add 192.0.2.1/24 dev eth0
"${there[@]}" sh -c 'ip link set lo up; ip address add 192.0.2.2/24 dev eth0; ip link set eth0 up'

# Linux may take a second to mark an interface as running, and UCX refuses it until then.
is_running() {
	[[ $("$@" ip link show eth0) == *'state UP'* ]]
}
wait_until "this end is up" is_running
wait_until "the other end is up" is_running "${there[@]}"

# across ours|peer COMMAND...: prints what the client does. Both must succeed.
across() {
	local port=$((20000 + RANDOM % 10000)) server
	local -a first=() second=()
	if [[ $1 == ours ]]; then
		first=(rtally run --fabric "$RTALLY_FABRIC/1" --address 192.0.2.1 --peers 192.0.2.2 --)
		second=(rtally run --fabric "$RTALLY_FABRIC/2" --address 192.0.2.2 --peers 192.0.2.1 --)
	fi
	timeout 120 "${first[@]}" "${@:2}" -p "$port" >/dev/null &
	server=$!
	wait_until "the server listens" is_listening "$port"
	timeout 120 "${there[@]}" "${second[@]}" "${@:2}" -p "$port" 192.0.2.1
	wait "$server"
}

# perftest COLUMN PROGRAM SIZE ITERATIONS
perftest() {
	across ours "$2" -F -s "$3" -n "$4" | awk -v column="$1" -v size="$3" -v iterations="$4" '
		$1 == size && $2 == iterations { print $column; found = 1 }
		END { exit !found }'
}

# ucx COLUMN OPTION...
ucx() {
	local -x UCX_TLS=tcp UCX_NET_DEVICES=eth0
	across peer ucx_perftest -f "${@:2}" | tail -n 1 | awk -v column="$1" '{ print $column }'
}

for ((round = 0; round < rounds; round++)); do
	perftest 5 ib_send_lat 8 20000 >>ours
	ucx 2 -t tag_lat -s 8 -n 20000 >>peer
done
print_row "ib_send_lat over veth, 8 bytes, against ucx_perftest tag_lat on TCP" \
	"$(take_median ours)" "$(take_median peer)" us '<=2'

for mtu in 1500 4200; do
	ip link set eth0 mtu $mtu
	"${there[@]}" ip link set eth0 mtu $mtu
	for ((round = 0; round < rounds; round++)); do
		perftest 4 ib_write_bw 1048576 1000 >>ours
		ucx 6 -t tag_bw -s 1048576 -n 1000 -w 50 >>peer
	done
	print_row "ib_write_bw over veth with MTU $mtu, 1 MiB, against ucx_perftest tag_bw on TCP" \
		"$(take_median ours)" "$(take_median peer)" MiB/s '>=1'
done
[[ ${2:-} != host ]] || exit 0

guest=(bench/wire/guest.sh "$build")
(cd "$root" && REAL_KERNEL_CPUS=1 REAL_KERNEL_TIMEOUT=900 scripts/real-kernel \
	--link "scripts/real-kernel ${guest[*]@Q} 198.18.0.3 198.18.0.1" "${guest[@]}" 198.18.0.1) >guest
for column in latency:ours latency:peer bandwidth:ours bandwidth:peer; do
	awk -v key="$column" '$1 == key { print $2 }' guest >"$column"
done
print_row "ib_send_lat between two guests, against Soft-RoCE" \
	"$(take_median latency:ours)" "$(take_median latency:peer)" us '<=1'
print_row "ib_write_bw between two guests, against Soft-RoCE" \
	"$(take_median bandwidth:ours)" "$(take_median bandwidth:peer)" MiB/s '>=1'
