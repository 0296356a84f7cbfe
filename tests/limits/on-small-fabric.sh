#!/bin/bash
# on-small-fabric.sh PROGRAM: like on-fabric.sh, but the current folder, which holds the fabric,
# is a file system of 16 MiB.
program=tests/$(basename "$1")
stage=("$program")
# shellcheck source=tests/support/caps.sh
source "$(dirname "$0")/../support/caps.sh"

small_folder small 16m
cd small || exit
rtally run --fabric fabric --devices 2 -- "$build/$program"
