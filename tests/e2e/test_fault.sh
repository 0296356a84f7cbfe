#!/bin/bash
# rtally fault and rtally run --fault, as stock programs see them.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"

faults() {
	rtally fault list --json | jq -c "[.faults[] | $1]"
}

has_no_faults() {
	[[ $(faults .id) == '[]' ]]
}

on_fabric() {
	rtally run -- sh -c "$1"
}

# refused STATUS WORDS MESSAGE
refused() {
	# shellcheck disable=SC2086 # the words are to be split
	expect_status "$1" rtally fault $2
	expect_match "fault $2" "$3" "$err"
}

refused 1 drop 'no program is using the fabric'
refused 2 melt "unknown fault 'melt'"
refused 2 'drop --rate 5' 'share above 0 and up to 1'
refused 2 'drop --rate nan' 'share above 0'
refused 2 'drop --nth 0' 'number from 1'
refused 2 'drop --seed 2' 'needs --rate'
refused 2 delay 'needs a time'
refused 2 'delay 5' 'with its unit'
refused 2 'rnr --answers' 'does not apply to rnr'
refused 2 'qp-error --count 2' 'needs --nth or --rate'
refused 2 'link-down --pid 1' 'whole device'
refused 2 '--rate 1%' 'name a fault'
refused 2 'clear -d mlx5_0' 'only the IDs'
refused 2 'clear all' "not 'all'"
for fault in '' qp-error 'drop --qp 256' 'drop --json' link-up; do
	expect_status 2 rtally run --fault "$fault" -- touch started
done
expect_status 1 rtally run --fault 'drop -d mlx5_7' -- touch started
expect_status 1 rtally run --profile no-counters --fault counters-error -- touch started
[[ ! -e started ]] || fail "a command started despite a bad fault"

# The recipe in the manual, around a stock program.
cat >my-test <<'END'
#!/bin/sh
ib_write_bw -n 400 -s 64 -u 8 -F -d mlx5_0 >/dev/null 2>&1 &
until ss -Hltn 'sport = :18515' | grep -q .; do sleep 0.01; done
ib_write_bw -n 400 -s 64 -u 8 -F -d mlx5_0 127.0.0.1 >/dev/null 2>&1
status=$?
wait
exit $status
END
chmod +x my-test
# shellcheck disable=SC2016 # a Markdown fence
sed -n '/^```sh$/,/^```$/{/```/!p}' "$source_root/docs/faults.md" >recipe.sh
expect_status 0 sh recipe.sh
expect_equal "the recipe's losses are recovered" true \
	"$(jq '.counters | .packet_seq_err > 0 and .rx_write_requests == 400' loss-1.json)"

# More is posted than a delay can hold, and the retries run out all the same.
sed 's/-s 64/-s 1000000/' my-test >long-test
expect_status 1 rtally run --fault 'delay 100s' --report=held.json -- sh long-test
expect_equal "a full delay" 1 "$(jq .counters.req_transport_retries_exceeded held.json)"

rtally run --devices 2 -- sh -c 'touch held; exec sleep 100' &
wait_until "the fabric is in use" test -e held

refused 1 'drop -d mlx5_2' 'no device mlx5_2'
refused 1 "drop --pid $$" "process $$ has no device open"
refused 1 'drop --qp 300' 'no QP 300'
refused 1 'invalidate -d mlx5_0 --mr 7' 'no region 7'
refused 1 qp-error 'no QP to fail'
refused 1 link-down 'name one with --device'
refused 1 link-up 'no fault holds'
refused 1 'clear 99' 'no fault 99'
has_no_faults || fail "a refused fault stayed"

words='delay 2.5ms --answers -d mlx5_1 --nth 3 --rate 0.5% --seed 7 --count 2'
# shellcheck disable=SC2086
id=$(rtally fault $words)
expect_match "the table" "^ *$id +0 +cleared +$words$" "$(rtally fault)"
expect_equal "JSON" "[[$id,\"delay\",\"mlx5_1\",null,0]]" "$(faults '[.id, .kind, .device, .pid, .fired]')"
expect_equal "a new fault's JSON" rnr "$(rtally fault rnr --json | jq -r .fault)"
rtally fault clear "$id"
expect_equal "one is cleared" '["rnr"]' "$(faults .kind)"
# shellcheck disable=SC2016
expect_status 1 sh -c 'for i in $(seq 64); do rtally fault drop || exit; done'
expect_match "the limit" 'limit of 64' "$err"
rtally fault clear

port=/sys/class/infiniband/mlx5_1/ports/1
rtally fault link-down -d mlx5_1
refused 1 'link-down -d mlx5_1' 'down already'
expect_match "verbs" PORT_DOWN "$(on_fabric 'ibv_devinfo -d mlx5_1')"
expect_match "netlink" 'state DOWN' "$(on_fabric 'rdma link show mlx5_1/1')"
expect_match "the interface" NO-CARRIER "$(on_fabric 'ip link show rtally1')"
expect_equal "sysfs, after bouncing the interface" '1: DOWN 1' \
	"$(on_fabric "ip link set rtally1 down; ip link set rtally1 up; cat $port/state $port/counters/link_downed" | xargs)"
rtally fault link-up -d mlx5_1
expect_equal "the link is back" '4: ACTIVE' "$(on_fabric "cat $port/state")"

# A run sees what is done from outside to a device that it has open, and to no other.
rtally run --report=flapped.json -- ibv_rc_pingpong -d mlx5_1 -g 1 >/dev/null &
wait_until "the server listens" is_listening 18515
for device in mlx5_0 mlx5_1; do
	rtally fault link-down -d $device
	rtally fault link-up
done
kill $!
wait $! || :
expect_equal "a link taken from outside" '[1,1]' \
	"$(jq -c '.counters | [.link_downed, .faults_fired]' flapped.json)"

listings='ibv_devices; rdma dev; rdma link; rdma resource; rdma statistic; ip link; rtally devices
	rtally stat; ls /sys/class/infiniband /sys/class/infiniband_verbs /sys/class/net /dev/infiniband'
expect_status 0 rtally run --fault 'remove -d mlx5_1' -- sh -ec "$listings"
expect_equal "a removed device is in no listing" "" "$(grep -E 'mlx5_1|rtally1|uverbs1' <<<"$out" || :)"
expect_match "and is back after the run" mlx5_1 "$(on_fabric ibv_devices)"
expect_status 0 rtally run --fault 'remove -d mlx5_0' -- sh -ec "$listings"
expect_equal "nor is the first" "" "$(grep -E 'mlx5_0|rtally0|uverbs0' <<<"$out" || :)"

expect_status 0 rtally run --fault rnr -- true
expect_match "a fault that never fired" "'rnr' never fired" "$err"

rtally run --fault drop --fault 'link-down -d mlx5_1' -- sh -c 'touch faulty; exec sleep 100' &
faulty=$!
wait_until "the run has begun" test -e faulty
expect_equal "a run's faults" '["run-ends","run-ends"]' "$(faults .until)"
expect_status 0 rtally run --expect 'faults_fired == 0' --expect 'rx_write_requests == 400' -- ./my-test
kill -KILL "$faulty"
wait_until "they end with the killed run" has_no_faults
expect_equal "its link is back" '4: ACTIVE' "$(on_fabric "cat $port/state")"
