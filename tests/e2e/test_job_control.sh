#!/bin/bash
# Under an interactive shell, rtally run stops, goes on and ends as its command does.
# shellcheck disable=SC2016 # the commands expand their own variables
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"

mkfifo keys
exec {keys}<>keys
SHELL=/bin/bash env --default-signal script -qfc 'bash --norc --noediting' screen <keys >/dev/null &

press() {
	printf '%b' "$1" >&"$keys"
}

state_is() {
	grep -q "^State:.[$2]" "/proc/$1/status"
}

# start WORDS SCRIPT: types a job that runs the script, and sets $shell to the script's process.
start() {
	rm -f pid status
	printf '%s\n' "$2" >job
	press "rtally run -- $1 bash job\n"
	wait_until "the job has started" test -s pid
	shell=$(<pid)
}

# The job never reads its input, so this waits in the terminal until the prompt is back.
expect_prompt() {
	rm -f status
	press 'echo $? >status\n'
	wait_until "$1" test -s status
	expect_equal "$1" "$2" "$(<status)"
}

resume() {
	press 'fg\n'
	wait_until "the job goes on" state_is "$shell" RS
}

idle='echo $$ >pid; exec sleep 100'
stopped=$((128 + $(kill -l TSTP)))
interrupted=$((128 + $(kill -l INT)))

start '' "$idle"
press '\032'
expect_prompt "Ctrl-Z" $stopped
state_is "$shell" T
resume
press '\003'
expect_prompt "Ctrl-C" $interrupted

# timeout makes a process group of its own, which the terminal knows nothing of.
start 'timeout 100' "$idle"
press '\032'
expect_prompt "Ctrl-Z, to a group of its own" $stopped
wait_until "all of that group stops" state_is "$shell" T
resume
press '\003'
expect_prompt "Ctrl-C, to a group of its own" $interrupted

start '' 'echo $$ >pid; kill -TSTP $$; exec sleep 100'
expect_prompt "a command that suspends itself" $stopped
resume
press '\003'
expect_prompt "its end" $interrupted

start '' 'trap "touch asked" TSTP; echo $$ >pid; until [[ -e asked ]]; do :; done; exit 5'
press '\032'
expect_prompt "a command that declines to stop" 5

start '' 'trap "kill -STOP $$; exit 6" TSTP; echo $$ >pid; while :; do :; done'
press '\032'
expect_prompt "one that stops in its own way" $stopped
press 'fg\n'
expect_prompt "its status" 6

start '' 'echo $$ >pid; kill -STOP $$; exit 7'
wait_until "the command has stopped" state_is "$shell" T
kill -CONT "$shell"
expect_prompt "a command that is stopped and woken by its own id" 7

press 'exit\n'
wait $!
