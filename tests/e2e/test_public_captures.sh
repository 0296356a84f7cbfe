#!/bin/bash
# Every row of the public captures' expected.tsv, alone and with all of its file's rules. The
# captures are not part of the project; they are looked for beside the checkout.
if [[ -z ${RTALLY_SANDBOX:-} ]]; then
	captures=$(dirname "$0")/../../../shared/data/captures
	if [[ ! -f $captures/expected.tsv ]]; then
		echo "no public captures in ../shared/data/captures: nothing was checked"
		exit 77
	fi
	# As an archive on stdin, since the sandbox's user may not be able to enter that folder.
	exec < <(tar -C "$captures" --mode=u+w -chf - .)
fi
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
tar -xf -

as_rows() {
	tail -n +2 | cut -d, -f2- | tr , '\t'
}

files=$(tail -n +2 expected.tsv | cut -f1 | sort -u)
[[ -n $files ]] || fail "expected.tsv has no rows"
for file in $files; do
	expected=$(awk -F'\t' -v file="$file" '$1 == file' expected.tsv | cut -f2-)
	cut -f1 <<<"$expected" >rules
	expect_equal "$file, together" "$expected" "$(rtally count -r "$file" -f rules --csv | as_rows)"
	expect_equal "$file, alone" "$expected" "$(while read -r rule; do
		rtally count -r "$file" --csv "$rule" | as_rows
	done <rules)"
done
