# shellcheck shell=bash
# Runs perftest between two processes and prints one figure. Needs tests/support/checks.sh.

perftest_options=()

# serve_and_connect COMMAND...: prints what the client does. Both must succeed.
serve_and_connect() {
	local port=$((20000 + RANDOM % 10000)) server
	timeout 120 "$@" -p "$port" >/dev/null &
	server=$!
	wait_until "the server listens" is_listening "$port"
	timeout 120 "$@" -p "$port" 127.0.0.1
	wait "$server"
}

# figure COLUMN SIZE ITERATIONS COMMAND...: from the result's row, which must cover them all.
figure() {
	serve_and_connect "${@:4}" -F -x 1 -s "$2" -n "$3" "${perftest_options[@]}" |
		awk -v column="$1" -v size="$2" -v iterations="$3" '
			$1 == size && $2 == iterations { print $column; found = 1 }
			END { exit !found }'
}

# send_latency ITERATIONS [LAUNCHER...]: the median, in microseconds one way.
send_latency() {
	figure 5 8 "$1" "${@:2}" ib_send_lat
}

# write_bandwidth ITERATIONS [LAUNCHER...]: the average, in MiB/s.
write_bandwidth() {
	figure 4 1048576 "$1" "${@:2}" ib_write_bw
}
