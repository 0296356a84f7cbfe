#!/bin/bash
# from-clone.sh BUILD: an ordinary user clones the last commit, builds it with clang and installs
# it. The installation must work after it has been moved, and the clone removed.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

# That user may not be able to enter the folder above the checkout.
git init --quiet --bare --initial-branch main origin.git
git -C origin.git fetch --quiet --update-shallow "$root" HEAD:main
chown -R 65534:65534 origin.git

as_user git clone --quiet "file://$scratch/origin.git" clone
# With cmocka out of sight, as on a machine that has never run the tests. Not optimised, for speed.
mkdir hidden
printf '%s\n' 'Name: cmocka' 'Description:' 'Version: 0' 'Requires: absent' >hidden/cmocka.pc
as_user env CC=clang CFLAGS=-Werror CMAKE_BUILD_TYPE=None PKG_CONFIG_PATH="$scratch/hidden" \
	make -C clone install PREFIX="$scratch/first" >make.log || fail "make install: $(<make.log)"
[[ ! -e clone/build/tests ]] || fail "the tests were built"

rm -rf clone
mv first 'moved here'
as_user bash use.sh "$scratch/moved here"
