#!/bin/bash
# The page statistics of a stock program's region, as stock `rdma` shows them.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"

size=500000000
page=$(getconf PAGESIZE)
pages=$(((size + page - 1) / page))

# expect_listing PROFILE COUNTERS
expect_listing() {
	rtally run --profile "$1" -- ibv_rc_pingpong -o -P -s $size >server.out 2>&1 &
	wait_until "the server has prefetched its buffer" is_listening 18515
	expect_status 0 rtally run --profile "$1" -- rdma stat show mr
	expect_match "$1" "^dev mlx5_0 mrn [0-9]+ $2 ?\$" "$(unfolded "$out")"
	kill $!
	wait $! || :
}

expect_listing odp-2019 "page_faults $pages page_invalidations 0"
expect_listing current "page_faults 0 page_invalidations 0 page_prefetch $pages"
