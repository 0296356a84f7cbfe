#!/bin/bash
# A message that another node leaves unanswered is a pending finding, and each way for that to end.
stage=(tests/rdma_cm_unanswered)
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/nodes.sh
source "$source_root/tests/support/nodes.sh"

# play WAIT STATUS PRINTED FINDINGS [RUN_OPTION...]: a wait of unanswered.c. PRINTED has the kind
# of each line that --check prints, and FINDINGS the kinds and counts in the report.
play() {
	local -a run
	node_command a
	expect_status "$2" "${run[@]}" --check --report=wait.json "${@:5}" -- \
		"$build/tests/rdma_cm_unanswered" "$1"
	[[ $1 == killed || $out == *"OK ] $1"* ]] || fail "$1: $out $err"
	expect_equal "$1 prints" "$3" "$(sed -En 's/^rtally: ([a-z-]+): .*/\1/p' <<<"$err" | xargs)"
	expect_equal "$1 leaves" "$4" "$(jq -r '.findings[] | "\(.kind):\(.count)"' wait.json | xargs)"
}

play destroyed_early 0 "" ""
play destroyed 1 cm-timeout cm-timeout:1
expect_finding wait cm-timeout 'to 127.0.0.3:7000 .* 2 REQs; .*--peers has 127.0.0.2, .* port 4791'
play destroyed 0 "" cm-timeout:1 --allow cm-timeout
play killed 137 cm-timeout cm-timeout:1
expect_finding wait cm-timeout 'no answer to 2 SIDR_REQs'
play a_request_is_given_up_after_sixteen_copies 1 cm-timeout cm-timeout:1
expect_finding wait cm-timeout 'no answer to 16 REQs'

for name in accepted resolved acknowledged established; do
	play $name 0 "cm-timeout withdrawn" ""
done
expect_match "a reply is named" 'from 127.0.0.3:40000 got no answer to 2 REPs' "$err"
expect_match "and so is its end" 'the wait of the connection from 127.0.0.3:40000 has ended' "$err"
play rejected 1 "cm-timeout withdrawn cm-rejected" cm-rejected:1
play one_of_three_accepted 1 cm-timeout cm-timeout:2

play dropped_by_fault 0 "" "" --fault 'drop --cm'
play cut_off_by_fault 0 "" ""
