#!/bin/bash
# Runs stock rping. Before rdma-core 59 it closes its event channel under its own event thread,
# which now and then notices and fails a run that is over. That one failure counts as success here.
set -uo pipefail

errors=$(mktemp)
trap 'rm -f "$errors"' EXIT
rping "$@" 2>"$errors"
status=$?
cat "$errors" >&2
[[ $(tail -n 1 "$errors") =~ ^rdma_get_cm_event:\ (Bad\ file\ descriptor|Invalid\ argument)$ ]] ||
	exit $status
