#!/bin/bash
# What `rtally run` costs a job that opens many files and no device: grep -r over small files
# in memory, so that the wrapped calls are most of the work. Start-up is included.
# shellcheck source=bench/common.sh
source "$(dirname "$0")/../common.sh"

rounds=${ROUNDS:-7}
files=2000
passes=150
core=$(awk -F '[-,\t]' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)

mkdir tree
for ((file = 0; file < files; file++)); do
	echo needle >tree/$file
done
job=(grep -rch needle)
for ((pass = 0; pass < passes; pass++)); do
	job+=("$scratch/tree")
done

# measure FILE [PREFIX...]: adds the job's processor seconds to FILE.
measure() {
	local TIMEFORMAT='%3U %3S'

	{ time taskset -c "$core" "${@:2}" "${job[@]}" >"$1.counts"; } 2>"$1.time"
	(($(grep -cx 1 "$1.counts") == files * passes)) || fail "the job did not read every file"
	awk '{ print $1 + $2 }' "$1.time" >>"$1"
}

# A machine's speed drifts by more than 2% from one second to the next, so the two jobs share a
# core and the scheduler alternates them.
for ((round = 0; round < rounds; round++)); do
	measure ours rtally run -- &
	measure peer
	wait $!
done
print_row "opening $((files * passes)) files under rtally run, beside without" \
	"$(take_median ours)" "$(take_median peer)" "CPU s" '<=1.02'
