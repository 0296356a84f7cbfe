#!/bin/bash
# Everyday programs find the devices in /sys and /dev, and their interfaces through `ip`.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"

# on_fabric SCRIPT: it must succeed and print no complaint.
on_fabric() {
	expect_status 0 rtally run --devices 2 -- bash -euc "$1"
	[[ -z $err ]] || fail "$1: $err"
}

device=/sys/class/infiniband/mlx5_0

on_fabric 'ls -l /dev/infiniband /sys/class/infiniband/'
expect_match "a character device" '^crw-rw-rw-.* 231, +193 .*uverbs1$' "$out"
expect_match "a link" '^l.* mlx5_0 -> \.\./\.\./devices/pci0000:7f/' "$out"

for folder in /sys/class /sys/class/net /sys/devices /dev; do
	on_fabric "ls $folder"
	expect_equal "the host's entries in $folder" "" "$(comm -23 <(ls "$folder") - <<<"$out")"
done
on_fabric 'cat /sys/bus/pci/devices/*/vendor'
expect_equal "PCI devices" $(($(find /sys/bus/pci/devices -type l | wc -l) + 2)) "$(wc -l <<<"$out")"

on_fabric "find $device/ports/1/counters -type f | wc -l; find $device/ports/1/hw_counters -type f | wc -l"
expect_equal "counter files" $'21\n32' "$out"
on_fabric "find -L $device/device/ -maxdepth 1 -type l; grep -rL . $device/device/"
expect_equal "dangling links and empty files" "" "$out"
on_fabric "cd $device/ports/1 && grep -r ACTIVE && cd gid_attrs && uniq types/3 && env pwd -P"
expect_equal "relative paths in child processes" "state:4: ACTIVE
RoCE v2
/sys/devices/pci0000:7f/0000:7f:00.0/infiniband/mlx5_0/ports/1/gid_attrs" "$out"
on_fabric "cp $device/board_id copy"
expect_equal "a copy" "20 RTALLY_SOFTWARE_NIC" "$(wc -c <copy) $(<copy)"

on_fabric "python3 -c '
import pathlib, subprocess
port = pathlib.Path(\"$device/ports/1\")
print(len([path.read_text() for path in port.rglob(\"*_data\")]), flush=True)
subprocess.run([\"cat\", \"link_layer\"], cwd=port, check=True)'"
expect_equal "Python" $'2\nEthernet' "$out"

on_fabric "cat $device/fw_ver $device/node_guid"
from_sysfs=$out
on_fabric "ibv_devinfo -d mlx5_0 | awk '/fw_ver|node_guid/ { print \$2 }'"
expect_equal "sysfs agrees with verbs" "$out" "$from_sysfs"

on_fabric "ip -j addr show \$(ls $device/device/net)"
expect_equal "ip addr" "rtally0 198.19.0.1/24" \
	"$(jq -r '.[] | "\(.ifname) \(.addr_info[] | "\(.local)/\(.prefixlen)")"' <<<"$out")"
on_fabric 'ip -j -4 addr'
expect_equal "ip lists the host's first" "lo rtally0 rtally1" "$(jq -r '[.[0, -2, -1].ifname] | join(" ")' <<<"$out")"

# expect_routes EXPECTED ARGUMENT...: what `ip route` says of them, leaving out the host's.
expect_routes() {
	on_fabric "ip -j route ${*:2}"
	expect_equal "ip route ${*:2}" "$1" "$(jq -r 'map(select(.dst | test("^(198.19|fe80)")) |
		select(.dev // "lo" | test("^(rtally|lo$)")) | "\(.dst) \(.dev // "-")") | join(", ")' <<<"$out")"
}

expect_routes '198.19.0.0/24 rtally0, 198.19.0.0/24 rtally1' show
expect_routes '198.19.0.2 -, 198.19.0.0/24 -, fe80::/64 -' show table all dev rtally1
expect_routes '198.19.0.1 rtally0, 198.19.0.2 rtally1' show table local
expect_routes '198.19.0.2 lo' get 198.19.0.2
expect_routes '198.19.0.0/24 rtally0' get fibmatch 198.19.0.2 oif rtally0
expect_routes 'fe80::1 rtally1' get fe80::1 oif rtally1
expect_status 2 rtally run -- ip route get 127.0.0.1 oif rtally0
expect_match "no other route" "unreachable" "$err"
on_fabric 'ip link set rtally1 down; ip route show dev rtally1'
expect_equal "an interface that is down has no routes" "" "$out"

on_fabric "ip link set rtally0 mtu 1500 down; cd $device; cat device/net/*/mtu ports/1/{state,counters/link_downed}"
expect_equal "ip link set" $'1500\n1: DOWN\n1' "$out"
expect_status 2 rtally run -- ip link set rtally0 address 02:00:00:00:00:01
expect_match "a change that is refused" "not supported" "$err"

expect_status 1 rtally run -- prlimit --nofile=4 cat $device/board_id 3>&-
expect_match "out of descriptors" "Too many open files" "$err"

rtally run --devices 3 -- true
expect_status 0 rtally run -- ls /sys/class/infiniband
expect_equal "after the fabric is made afresh" mlx5_0 "$out"

expect_status 0 env -u RTALLY_FABRIC LD_PRELOAD="$build/lib/librtally-nic.so" ls /sys/class /sys/class/net
expect_equal "without a fabric" "$(ls /sys/class /sys/class/net)" "$out"
expect_status 0 env RTALLY_FABRIC="$scratch/untouched" LD_PRELOAD="$build/lib/librtally-nic.so" \
	ls /dev/null /sys/devices/system .
[[ ! -e untouched ]] || fail "a program that touched no device attached the fabric"
