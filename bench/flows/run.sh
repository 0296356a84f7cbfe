#!/bin/bash
# run.sh BUILD: reading counters and changing flows, through stock libibverbs.
# shellcheck source=bench/common.sh
source "$(dirname "$0")/../common.sh"

rtally run --devices 2 -- "$build/bench/bench_flows"

ioctl=$(take_median ioctl.1)
for kind in plain cached; do
	print_row "ibv_read_counters, $kind (a failing ioctl)" "$(take_median $kind.1)" "$ioctl" ns '<=0.25'
done
print_row "adding or removing a flow through verbs, among 100,000 (1,000)" \
	"$(take_median change.100000)" "$(take_median change.1000)" ns '<=3'
