#!/bin/bash
# count.sh BUILD: times whole runs of `rtally count -r` beside tcpdump, alternating, and checks
# every result. Prints medians, one row each: work, ours, peer, unit, ratio, target.
set -euo pipefail
export LC_ALL=C
PATH=$(realpath "$1"):$PATH:/usr/sbin
packets=${PACKETS:-5000000}
runs=${RUNS:-7}
classbench=$(realpath -m "${CLASSBENCH:-$(dirname "$0")/../../shared/data/classbench}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# timed NAME COMMAND...: adds the microseconds to NAME.times and leaves the output in NAME.out.
timed() {
	local name=$1 start=${EPOCHREALTIME/./}
	shift
	"$@" >"$name.out" 2>"$name.err" || {
		cat "$name.err" >&2
		exit 1
	}
	echo $((${EPOCHREALTIME/./} - start)) >>"$name.times"
}

# Starts the next measurement of that name afresh.
take_median() {
	sort -n "$1.times" | sed -n "$(((runs + 1) / 2))p"
	rm "$1.times"
}

# row WORK OURS PEER UNIT TARGET, where OURS and PEER are expressions.
row() {
	awk -v work="$1" -v unit="$4" -v target="$5" "BEGIN { ours = $2; peer = $3;
		printf \"%s\t%.1f\t%.1f\t%s\t%.2f\t%s\n\", work, ours, peer, unit, ours / peer, target }"
}

# count NAME PREFIX [OPTION...]
count() {
	timed "$1" rtally count -r "$2.pcap" -f "$2.rules" --csv "${@:3}"
	tail -n +2 "$1.out" | cut -d, -f3,4 | cmp - "$2.counts" >&2
}

# against_tcpdump WORK TARGET [OPTION...]
against_tcpdump() {
	for ((run = 0; run < runs; run++)); do
		count ours traffic "${@:3}"
		timed peer tcpdump --count -r - 'udp dst port 4791' <traffic.pcap
	done
	row "count -r, $1" "$packets / $(take_median ours)" "$packets / $(take_median peer)" Mpps "$2"
}

make-capture exact:10000 "$packets" traffic
against_tcpdump "10,000 exact rules" '>=2'

echo 'udp4 dst-port 4791' >traffic.rules
read -r matches _ <peer.out
echo "$matches,$((64 * matches))" >traffic.counts
against_tcpdump "one rule" '>=3'

workloads=(acl:1000)
[[ ! -d $classbench ]] || workloads=("$classbench"/*_1k.gz)
for workload in "${workloads[@]}"; do
	make-capture "$workload" "$packets" traffic
	against_tcpdump "$(basename "$workload" .gz), first match" '>=1.5' --first-match
done

make-capture exact:10000 1000 fewer
make-capture exact:100000 1000 more
for ((run = 0; run < runs; run++)); do
	count fewer fewer
	count more more
done
row "loading 100,000 rules, beside 10,000" "$(take_median more) / 1000" \
	"$(take_median fewer) / 1000" ms '<=15'

command time -f %M -o peak rtally count -r more.pcap -f more.rules >/dev/null
row "memory with 100,000 rules, beside the limit" "$(<peak) / 1024" 150 MiB '<=1'
