#!/bin/bash
# Runs the commands in the README's console blocks, which must print what it shows. A line of
# "..." there stands for any lines, and "..." within a line for any text.
stage=(make-capture examples)
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
ln -s "$build" build

command='' shown='' count=0

check_command() {
	[[ -n $command && $command != make* ]] || return 0
	local printed pattern
	printed=$(timeout 60 bash -eo pipefail -c "$command" 2>&1 </dev/null) ||
		fail "$command: status $?: $printed"
	# Spaces at the end of a line cannot be seen, and editors remove them.
	printed=$(sed -E 's/ +$//' <<<"$printed")
	pattern=$(sed -e 's/[][\\*?()]/\\&/g' -e 's/\.\.\./*/g' <<<"$shown")
	# shellcheck disable=SC2053 # it is a pattern
	[[ $printed == $pattern ]] ||
		fail "$command:"$'\n'"$(diff <(printf %s "$shown") - <<<"$printed")"
	echo "ok: $command"
	count=$((count + 1))
}

# shellcheck disable=SC2016 # backquotes of Markdown
while IFS= read -r line; do
	if [[ $command == *\\ ]]; then
		command+=$'\n'$line
	elif [[ $line == '$ '* || $line == '```'* ]]; then
		check_command
		command='' shown=''
		[[ $line == '```'* ]] || command=${line#\$ }
	else
		shown+=$line$'\n'
	fi
done < <(sed -n '/^```console$/,/^```$/p' "$source_root/README.md")
((count > 0)) || fail "the README shows no commands"
