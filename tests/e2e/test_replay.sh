#!/bin/bash
# rtally replay: its pacing, its errors, and counts that are exact when it returns.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/frames.sh
source "$source_root/tests/support/frames.sh"

{ pcap_header && udp_frames 3 1 5000000 && udp_frames 1 2 5150000 && udp_frames 1 2 0; } >five.pcap
pcap_header >empty.pcap
head -c -10 five.pcap >cut.pcap

expect_status 0 rtally replay five.pcap
expect_equal "summary" "5 frames, 320 bytes" "$out"
expect_match "nobody is listening" "no flows" "$err"

rtally run --devices 2 -- rtally count -d mlx5_1 --json 'udp4 dst-port 1' 'udp4 dst-port 2' \
	>counts 2>counter.err &
counter=$!
wait_until "the rules are in place" grep -qs "counting on" counter.err

# takes_at_least MILLISECONDS OPTION...
takes_at_least() {
	local start=${EPOCHREALTIME/./}
	expect_status 0 rtally replay -d mlx5_1 "${@:2}" five.pcap
	(((${EPOCHREALTIME/./} - start) / 1000 >= $1)) || fail "replay ${*:2} took less than $1 ms"
}

takes_at_least 0 --loop 1000
expect_equal "loops" "5000 frames, 320000 bytes" "$out"
takes_at_least 300 --rate file --loop 2
takes_at_least 199 --rate 5k --loop 200
expect_status 0 rtally replay -d mlx5_1 - <five.pcap
expect_status 0 rtally replay -d mlx5_0 five.pcap
expect_status 0 rtally replay -d mlx5_1 --loop 0 empty.pcap
expect_status 1 rtally replay -d mlx5_1 cut.pcap
expect_equal "what came before the cut" "4 frames, 256 bytes" "$out"
expect_match "the cut" "cut.pcap" "$err"

kill -TERM "$counter"
wait "$counter"
expect_equal "counts" "[3612,2407]" "$(jq -c '[.rules[].packets]' counts)"

# interrupted STATUS OPTION...: the summary is what the device counted.
interrupted() {
	local status=0 counter player
	rm -f counts counter.err
	rtally count -d mlx5_0 --json --interval 10ms >counts 2>counter.err &
	counter=$!
	wait_until "the rule is in place" grep -qs "counting on" counter.err
	rtally replay "${@:2}" five.pcap >summary &
	player=$!
	wait_until "frames arrive" grep -q '"packets": [1-9]' counts
	kill -TERM "$player"
	wait "$player" || status=$?
	kill -TERM "$counter"
	wait "$counter"
	expect_equal "interrupted ${*:2}" \
		"$1 $(jq -sr 'last.total | "\(.packets) frames, \(.bytes) bytes"' counts)" \
		"$status $(<summary)"
}

interrupted 0 --loop 0
interrupted 1 --rate 0.01

mkfifo pipe
expect_status 1 rtally replay -d mlx5_9 five.pcap
expect_match "unknown device" "no device mlx5_9" "$err"
expect_status 1 rtally replay missing.pcap
for usage in "" "--rate 0 five.pcap" "--rate fast five.pcap" "--rate nan five.pcap" \
	"--loop -1 five.pcap" "--loop 2 -" "--loop 2 pipe" "five.pcap five.pcap"; do
	# shellcheck disable=SC2086 # several words
	expect_status 2 rtally replay $usage
done
