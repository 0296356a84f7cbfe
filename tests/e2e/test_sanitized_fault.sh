#!/bin/bash
# AddressSanitizer reports the program's own faults, and none of the NIC's.
stage=(tests/regions_sanitized_fault)
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"

expect_status 1 rtally run -- "$build/tests/regions_sanitized_fault"
expect_equal "the NIC's faults" $'local protection error\nremote access error' "$out"
expect_match "the program's fault" 'AddressSanitizer: SEGV .*fault\.c.* in main' "$err"

expect_status 0 env ASAN_OPTIONS=detect_leaks=1 rtally run -- "$build/tests/regions_sanitized_fault" leave
expect_equal "no leaks are reported with a device still open" '' "$err"
