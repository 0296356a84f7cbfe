#!/bin/bash
# soak.sh SECONDS: runs the soak test in the sandbox.
stage=(tests/soak_mixed)
patience=$(($1 + 100))
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"

CMOCKA_TEST_ABORT=1 rtally run --devices 2 -- "$build/tests/soak_mixed" "$1"
