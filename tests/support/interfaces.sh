# shellcheck shell=bash
# Interfaces in the test's own network namespace, and commands that listen on them.

# Or every new interface would start talking.
if [[ -d /proc/sys/net/ipv6 ]]; then
	echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
fi

carries_frames() {
	[[ $(ip link show dev "$1") == *'state UP'* ]]
}

# bring_up NAME PEER: the kernel lets a veth send a moment after it has a carrier.
bring_up() {
	ip link set dev "$1" up
	wait_until "$1 is up" carries_frames "$1"
	wait_until "$2 is up" carries_frames "$2"
}

# make_pair NAME NAME
make_pair() {
	ip link add name "$1" up type veth peer name "$2"
	bring_up "$2" "$1"
}

# traffic FUNCTION ARGUMENT...
traffic() {
	timeout 60 python3 "$(dirname "${BASH_SOURCE[0]}")/traffic.py" "$@"
}

declare -A listeners

# listen NAME COMMAND...: what it prints goes to NAME.out and NAME.err.
listen() {
	local name=$1
	shift
	: >"$name.err"
	"$@" >"$name.out" 2>>"$name.err" &
	listeners[$name]=$!
	wait_until "$name listens" grep -q 'until interrupted' "$name.err"
}

# expect_end NAME STATUS: leaves what it printed in $out and $err.
expect_end() {
	local status=0
	wait "${listeners[$1]}" || status=$?
	out=$(<"$1.out") err=$(<"$1.err")
	((status == $2)) || fail "$1: status $status, not $2: $out $err"
}

# interrupt NAME [STATUS]: the same after SIGINT. A stopped command goes on.
interrupt() {
	kill -INT "${listeners[$1]}"
	kill -CONT "${listeners[$1]}" 2>/dev/null || :
	expect_end "$1" "${2:-0}"
}
