# shellcheck shell=bash
# Sourced instead of sandbox.sh by tests that run into limits. They get caps on memory and time,
# and a mount namespace in which to make small file systems.
needs_net_admin=1
needs_mounts=1
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "${BASH_SOURCE[0]}")/sandbox.sh"

if memory_is_measurable; then
	ulimit -v $((2 << 20)) -t 20
fi

# small_folder PATH SIZE
small_folder() {
	mkdir -p "$1"
	mount -t tmpfs -o "size=$2" tmpfs "$1"
}
