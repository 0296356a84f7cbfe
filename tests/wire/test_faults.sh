#!/bin/bash
# Runs faults.c between two nodes on loopback.
stage=(tests/wire_faults)
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/nodes.sh
source "$source_root/tests/support/nodes.sh"

address=([a]="127.0.0.2,127.0.0.3" [b]="127.0.0.4,127.0.0.5")
peers=127.0.0.0/29
export HOME_NODE=$PWD/node-a OTHER_NODE=$PWD/node-b

# An unused fabric keeps its settings for programs that are started without `rtally run`.
on b -- rtally devices >/dev/null
on a --check --allow remote-error -- "$build/tests/wire_faults"
