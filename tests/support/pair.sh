# shellcheck shell=bash
# Runs a stock server and its client over the software NIC. Needs the sandbox.

next_port=18515

# pair PROGRAM ARGUMENT...: the client's output is left in $out, the server's in $server_out.
# $launch, $server_options and $client_options, if set, add to the two command lines.
# shellcheck disable=SC2154 # those variables
pair() {
	local port=$((next_port++)) server status=0
	local -a run=(rtally run --devices 2 -- ${launch[@]+"${launch[@]}"} "$@" -p "$port")

	timeout 60 "${run[@]}" ${server_options[@]+"${server_options[@]}"} >server.out 2>&1 &
	server=$!
	wait_until "$1 listens" listens_or_has_ended "$port" "$server"
	out=$(timeout 60 "${run[@]}" ${client_options[@]+"${client_options[@]}"} 127.0.0.1 2>&1) ||
		fail "client of $*: $out $(<server.out)"
	wait "$server" || status=$?
	server_out=$(<server.out)
	((status == 0)) || fail "server of $*: $server_out"
}

listens_or_has_ended() {
	is_listening "$1" || ! kill -0 "$2" 2>/dev/null
}

# The first core that this process may use.
one_core() {
	taskset -cp $$ | sed -E 's/.*: ([0-9]+).*/\1/'
}
