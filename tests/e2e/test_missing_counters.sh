#!/bin/bash
# The three places where flow counters can be missing, and what the command says of each.
stage=(tests/libold_headers.so tests/libbare_provider.so)
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"

expect_status 1 env LD_PRELOAD="$build/tests/libold_headers.so" rtally count -d mlx5_0
expect_match "the headers" 'not supported on mlx5_0: .* verbs headers' "$err"

expect_status 1 env LD_PRELOAD="$build/tests/libbare_provider.so" rtally count -d mlx5_0
expect_match "the provider" 'not supported on mlx5_0: .* provider' "$err"

expect_status 1 rtally run --profile no-counters -- rtally count -d mlx5_0
expect_match "the kernel" 'not supported on mlx5_0: .* kernel' "$err"

expect_status 0 rtally run --profile no-counters -- rtally devices --json
expect_equal "the probe" false "$(jq '.devices[0].flow_counters' <<<"$out")"
