#!/bin/bash
# rtally run --report and --expect tell what a command and its children did, and nothing else.
stage=(examples/verbs_counters)
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"

# 100 messages each way, of one packet each.
pingpong() {
	ibv_rc_pingpong -g 1 -n 100 -s 512 &
	wait_until "the server listens" is_listening 18515
	ibv_rc_pingpong -g 1 -n 100 -s 512 127.0.0.1
	wait
}
export -f pingpong wait_until is_listening fail

rtally run --report=bystander.json -- sh -c 'touch ready; while [ ! -e stop ]; do sleep 0.02; done' &
wait_until "another run has begun" test -e ready

expect_status 0 rtally run --report --report=outer.json --expect 'rx_dct_connect == 0' \
	--expect 'port_xmit_bytes==port_rcv_bytes' --expect 'port_xmit_packets >= 400' \
	-- bash -c 'pingpong && rtally run --report=inner.json -- bash -c pingpong'
expect_match "the text" '^port_xmit_bytes +[0-9]+$' "$err"
touch stop
wait

sent() {
	jq .counters.port_xmit_bytes "$1"
}
expect_equal "another run's traffic" 0 "$(sent bystander.json)"
(($(sent inner.json) > 200 * 512)) || fail "the inner run sent $(sent inner.json) bytes"
expect_equal "a run includes the runs inside it" $((2 * $(sent inner.json))) "$(sent outer.json)"
expect_equal "the JSON" '[1,0,null,"current",[true,true,true]]' \
	"$(jq -c '[.version, .status, .signal, .profile, [.expectations[].holds]]' outer.json)"
expect_status 0 rtally run cat /sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data
expect_equal "sysfs agrees" "$(jq .counters.port_xmit_data outer.json)" "$out"

# Inner runs are killed, and their programs outlive them.
cat >killed.sh <<'END'
trap 'kill -KILL $(<pair)' EXIT
endless='echo $$ >>pair; exec ibv_rc_pingpong -g 1 -n 1000000000'
has_sent_enough() {
	(($(cat /sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data) > 100000))
}
rtally run -- rtally run -- sh -c 'sh -c "$0" & wait' "$endless" &
server=$!
wait_until "the server listens" is_listening 18515
rtally run -- sh -c 'sh -c "$0" & wait' "$endless 127.0.0.1" &
wait_until "they talk" has_sent_enough
kill -KILL "$server" $!
wait
END
expect_status 0 rtally run --fabric killed --expect 'port_xmit_data > 100000' -- bash killed.sh

# A pair starts only after its run has ended: it counts for the outer run, and not for a later one.
mkfifo start finished
late='{ read -r _ <start; pingpong; echo >finished; } >/dev/null 2>&1 &'
# shellcheck disable=SC2016 # for the inner shell
expect_status 0 rtally run --expect 'port_xmit_packets == 400' \
	-- bash -c 'rtally run -- bash -c "$0"; echo >start; cat finished' "$late"
rtally run --fabric reused -- bash -c "$late"
expect_status 0 rtally run --fabric reused --expect 'port_xmit_packets == 0' \
	-- sh -c 'echo >start; cat finished'

expect_status 0 rtally run --report --report=flows.json --expect 'flow_packets == 10' \
	-- "$build/examples/verbs_counters"
expect_match "a flow in the text" '^mlx5_0 +10 +1000 +ether' "$err"
expect_equal "a destroyed flow in the JSON" '[["verbs_counters",true,10,1000]]' \
	"$(jq -c '[.flows[] | [.owner, .destroyed, .packets, .bytes]]' flows.json)"
expect_status 0 rtally run --expect 'flow_packets == 10' --expect 'raw_xmit_packets == 20' \
	-- rtally run "$build/examples/verbs_counters"

expect_status 0 rtally run --report=- -- true $'"odd\\\n\xff'
expect_equal "a word of the command" $'"odd\\\n\uFFFD' "$(jq -r '.command[1]' <<<"$out")"
known=$(jq -r '.counters | keys[]' <<<"$out")
expect_status 0 rtally run sh -c 'cd /sys/class/infiniband/mlx5_0/ports/1; ls counters; ls hw_counters'
expect_equal "files that are not counters" lifespan "$(grep -vxF "$known" <<<"$out")"

for condition in '== 1' '!= 0' '< 2' '<= 1' '> 0' '>= 0x1'; do
	holding+=(--expect "link_downed $condition")
done
for condition in '== 0' '!= 1' '< 1' '<= 0' '> 1' '>= 2'; do
	failing+=(--expect "link_downed $condition")
done
expect_status 0 rtally run "${holding[@]}" ip link set rtally0 down
expect_status 1 rtally run "${failing[@]}" ip link set rtally0 down
expect_equal "every failure is named" 6 "$(grep -c 'expected link_downed' <<<"$err")"
expect_status 0 rtally run --expect 'errors == 1' ip link set rtally0 down
expect_status 0 rtally run --expect 'errors == 0' true
expect_status 5 rtally run --expect 'page_faults > 0' sh -c 'exit 5'
expect_status 143 rtally run --report=killed.json sh -c 'kill $$'
expect_equal "a killed command" '[null,15]' "$(jq -c '[.status, .signal]' killed.json)"

for condition in 'page_fault == 0' 'page_faults' 'page_faults = 0' 'page_faults == -1' '' \
	'1 == 1' 'page_faults == 1k' 'page_faults == 0 && 1' 'page_faults < 18446744073709551616'; do
	expect_status 2 rtally run --expect "$condition" touch started
done
expect_status 2 rtally run --expect 'out_of_buffers == 0' touch started
expect_match "a misspelt counter" "did you mean 'out_of_buffer'" "$err"
expect_status 2 rtally run --expect 'xmit_bytes > 0' touch started
expect_match "a part of a name" "did you mean '[a-z]+_xmit_bytes'" "$err"
expect_status 2 rtally run --report out.json touch started
expect_match "a report's file" --report=out.json "$err"
expect_status 1 rtally run --report=absent/report.json touch started
[[ ! -e started ]] || fail "the command ran in spite of a bad option"
expect_status 1 rtally run --report=/dev/full true
expect_match "a full disk" "cannot write the report.*No space" "$err"
expect_status 1 sh -c 'rtally run --report true 2>/dev/full'
for command in 'rm report.json' 'seq 10000 >report.json'; do
	expect_status 0 rtally run --report=report.json sh -c "$command"
	expect_equal "a report after '$command'" 0 "$(jq .status report.json)"
done
