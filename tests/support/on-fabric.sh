#!/bin/bash
# on-fabric.sh PROGRAM [RUN_OPTION...]: runs a test program of the build in the sandbox, on a
# fabric with two devices.
program=tests/$(basename "$1")
stage=("$program")
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/sandbox.sh"

rtally run --devices 2 "${@:2}" -- "$build/$program"
