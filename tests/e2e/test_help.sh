#!/bin/bash
# --help against the options that the commands take, and the manual pages and completion against it.
set -euo pipefail
root=$(dirname "$0")/../..
# shellcheck source=tests/support/checks.sh
source "$root/tests/support/checks.sh"
# shellcheck source=packaging/completion.bash
source "$root/packaging/completion.bash"

PATH=$RTALLY_BUILD:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export RTALLY_FABRIC=$scratch/fabric LC_ALL=C

# completions WORD...: of the last word
completions() {
	COMP_WORDS=(rtally "$@") COMP_CWORD=$#
	_rtally rtally "${!#}" || :
	printf '%s\n' "${COMPREPLY[@]}" | sort | xargs
}

words_of() {
	tr -cs '[:alnum:]-' '\n' | grep . | sort -u
}

expect_match "--version" '^rtally [0-9]+\.[0-9]+\.[0-9]+$' "$(rtally --version)"
expect_status 0 mandoc -T lint -W warning "$RTALLY_BUILD"/packaging/man1/*

commands=$(completions '' | sed 's/--[a-z]* //g')
expect_match "commands are completed" 'count .*run' "$commands"
for command in $commands; do
	help=$(rtally "$command" --help)
	expect_match "$command has examples" "rtally $command" "$(sed -n '/^Example/,$p' <<<"$help")"
	page=$(mandoc -T ascii -O width=500 "$RTALLY_BUILD/packaging/man1/rtally-$command.1" | sed 's/.\x08//g')
	expect_equal "words that $command's page lacks" "" \
		"$(comm -23 <(sed -E 's/^(Usage|Examples?|[A-Z][a-z]*:$)//' <<<"$help" | words_of) <(words_of <<<"$page"))"

	options=$(completions "$command" --)
	for option in $options; do
		timeout 10 rtally "$command" "${option/%=/=x}" --help --help >/dev/null 2>"$scratch/error" || :
		! grep 'unknown option' "$scratch/error" || fail "$command does not take $option"
	done
	echo "$options" >>"$scratch/offered"
done
expect_equal "options that no help lists" "" "$(comm -23 \
	<(grep -rhoE '"[a-z-]+", (no|required|optional)_argument' "$root/src/cli" | sed 's/"/--/; s/".*//' | sort -u) \
	<(words_of <"$scratch/offered"))"

cd "$scratch"
mkdir folder
touch file.pcap
expect_equal "an option" --first-match "$(completions count --fi)"
expect_equal "a file" file.pcap "$(completions count -r fil)"
expect_equal "a file after =" file.pcap "$(completions run --report = fil)"
expect_equal "a file as an operand" file.pcap "$(completions replay --loop 2 fil)"
expect_equal "a folder" folder "$(completions devices --fabric fo)"
expect_equal "a program" mandoc "$(completions run --devices 2 -- mandoc | cut -d' ' -f1)"
expect_equal "that program's options" "" "$(completions run true --dev)"
expect_equal "keywords" "flow mr port qp" "$(completions stat '' | tr ' ' '\n' | sort -u | xargs)"
expect_equal "keywords after one" "auto bind unbind" "$(completions stat -d mlx5_0 qp '')"
expect_equal "profiles" \
	"$(rtally run --help | sed -n '/--profile/,/--report/p' | grep -oE 'current|[a-z]+-[a-z0-9]+' | sort | xargs)" \
	"$(completions run --profile '')"
expect_equal "devices" mlx5_0 "$(completions stat -d '')"
