#!/bin/bash
# AddressSanitizer reports the program's own faults, and none of the NIC's.
stage=(tests/regions_sanitized_fault)
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"

expect_status 1 rtally run -- "$build/tests/regions_sanitized_fault"
expect_equal "the NIC's faults" $'local protection error\nremote access error' "$out"
expect_match "the program's fault" 'AddressSanitizer: SEGV .*fault\.c.* in main' "$err"
