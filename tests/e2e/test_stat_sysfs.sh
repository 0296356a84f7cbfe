#!/bin/bash
# rtally stat on an untidy sysfs tree.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/statistics.sh
source "$source_root/tests/support/statistics.sh"

make_untidy_tree

expect_status 0 rtally stat --sysfs sys
expect_match "data words are four bytes" '^mlx5_0 +1 +ACTIVE +eth2 +4000 +17179869160 +9000000000000 +- +3$' "$out"
expect_match "another vendor's bytes" '^efa_0 +1 +- +- +- +123 ' "$out"
expect_match "a device's own counter" '^efa_0 +- +submitted_cmds +7$' "$out"
expect_match "an unknown counter" 'Never-seen +18446744073709551615$' "$out"
expect_match "an odd name stays text" '^we"ird\\\\x0a\\x1b\[2J\\xff +1 +DOWN' "$out"
expect_equal "zeros and bad files are left out" "" "$(grep -E 'VL15|symbol_error' <<<"$out")"
expect_equal "one diagnostic" \
	"rtally: warning: mlx5_0/ports/1/counters/symbol_error: 'N/A (no PMA)' is not a count" "$err"

expect_status 0 rtally stat port --sysfs sys --all --explain -d 'mlx*'
expect_match "an error is explained" 'out_of_buffer +3 +packets found no receive' "$out"
expect_match "a zero is not" 'VL15_dropped +0$' "$out"

expect_status 0 rtally stat --sysfs sys --json --explain --exclude efa_0
expect_equal "JSON" '[1,4000,false,0,["out_of_buffer"],"we\"ird\\\n\u001b[2J�"]' "$(jq -c '
	[.version, (.ports[0] | .rx_bytes, (.counters | has("symbol_error"), .VL15_dropped),
	 (.meanings | keys)), .ports[1].device]' <<<"$out")"
expect_match "every digit" '"Never-seen":18446744073709551615[,}]' "$out"

expect_status 1 rtally stat --sysfs sys -d efa_0 --exclude 'efa*'
expect_match "a device that is both chosen and excluded" --exclude "$err"

copy=copied/class/infiniband/mlx5_0/ports/1
mkdir -p $copy/counters
printf '4: ACTIVE\n\0\0\0' >$copy/state
printf '12\n\0\0\0' >$copy/counters/padded
printf '%0200d\n' 7 >$copy/counters/long
expect_equal "files that tar padded, and one too long to read" '["ACTIVE",{"padded":12}]' \
	"$(rtally stat --sysfs copied --json | jq -c '.ports[0] | [.state, .counters]')"

# The changes fall into whichever interval is running, so the intervals are added up.
rtally stat --sysfs sys -d mlx5_0 --json --interval 20ms >rates 2>warnings &
wait_until "rates are printed" test -s rates
put mlx5_0/ports/1/counters/port_xmit_data 4
wait_until "the wrap is seen" grep -q '"port_xmit_data":4[,}]' rates
put mlx5_0/ports/1/counters/port_rcv_packets 2
wait_until "the reset is seen" grep -q '"port_rcv_packets":2[,}]' rates
rm -r sys/class/infiniband/mlx5_0/ports/1/hw_counters
mv sys/class/infiniband/mlx5_0 unplugged
wait_until "the device is seen to go" grep -q '"ports":\[\]' rates
stop_jobs
rise() {
	jq -s "map(.seconds * (.ports[0].$1 // 0)) | add | round" rates
}
expect_equal "a wrap is the bytes in between" 40 "$(rise tx_bytes_per_second)"
expect_equal "a reset is no rate" 0 "$(rise rates.port_rcv_packets)"
expect_equal "one diagnostic in all" 1 "$(grep -c symbol_error warnings)"

expect_status 0 rtally stat --sysfs sys --interval 10ms --count 2 -d efa_0
expect_equal "two tables of rates" 2 "$(grep -cE '^efa_0 +1 +- +- +- +0 B ' <<<"$out")"

expect_status 1 rtally stat --sysfs sys -d efa_0 -d mlx9
expect_match "a misspelt device" "no RDMA device matches 'mlx9'" "$err"
expect_status 1 rtally stat --sysfs .
expect_match "a tree without devices" 'no RDMA device in \./class/infiniband' "$err"
expect_status 1 rtally stat --sysfs nowhere
expect_match "no tree" 'nowhere: No such file' "$err"
for usage in 'ports' 'mr --sysfs sys' '--pid 1' '--count 2' '--interval 0' 'mr extra' 'qp bind' \
	'qp bind x' 'qp auto maybe' 'qp unbind 1 2' '--sysfs sys --fabric f'; do
	# shellcheck disable=SC2086 # several words
	expect_status 2 rtally stat $usage
done
