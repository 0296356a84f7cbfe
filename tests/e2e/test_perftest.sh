#!/bin/bash
# Stock perftest: latency and bandwidth of each operation, on two cores and on one.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/pair.sh
source "$source_root/tests/support/pair.sh"

# perftest PROGRAM OPTION...: the result's row starts with the size and the iterations.
perftest() {
	pair "$1" -F -x 1 -n 200 "${@:2}"
	expect_match "$* ${launch[*]}" '^ *[0-9]+ +200 +[0-9.]+ +[0-9.]+' "$out"
}

# Each run spends most of its time asleep, measuring the clock, so the groups run side by side.
group() {
	mkdir "$1"
	cd "$1"
	next_port=$2
	shift 2
	for test in "$@"; do
		read -ra words <<<"$test"
		perftest "${words[@]}"
	done
}

basics=(ib_{send,write,read,atomic}_{lat,bw})
launch=()
groups=()

group basics 19000 "${basics[@]}" &
groups+=($!)
group variants 19100 'ib_send_bw -c UC' 'ib_send_bw -c UD -s 2048' 'ib_write_bw -c UC' \
	'ib_send_bw --use-srq -q 1' 'ib_send_lat -e' 'ib_read_bw --odp -s 1048576' \
	'ib_atomic_bw -A CMP_AND_SWAP' 'ib_write_bw --use_old_post_send -l 10' &
groups+=($!)
launch=(taskset -c "$(one_core)")
group one-core 19200 "${basics[@]}" &
groups+=($!)

# More than a wire holds. perftest itself hangs if some of its QPs fall far behind the others.
pair ib_write_bw -F -x 1 -q 1000 -s 64 -t 16 -n 200 --noPeak
expect_match "QPs share a full wire fairly" '^ *64 +200000 ' "$out"

for job in "${groups[@]}"; do
	wait "$job"
done
