#!/bin/bash
# run.sh BUILD: parsing, classifying and counting, beside DPDK's rte_hash and rte_acl.
# shellcheck source=bench/common.sh
source "$(dirname "$0")/../common.sh"

shopt -s nullglob
"$build/bench/bench_classify" "$root"/../shared/data/classbench/*.gz
