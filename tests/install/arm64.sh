#!/bin/bash
# Compiles all of src/ for arm64, and links the NIC. The rest would need arm64's libraries.
set -euo pipefail
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

# The host's headers serve for those libraries. The feature test links, so it is answered here.
cmake -S "$(dirname "$0")/../.." -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=None \
	-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
	-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_SHARED_LINKER_FLAGS=-Wl,--no-undefined \
	-DHAVE_IBV_COUNTERS=ON -DRTALLY_TESTS=OFF -DRTALLY_WERROR=ON >/dev/null
mapfile -t objects < <(ninja -C "$build" -t targets all | sed -n 's|^\(src/.*\.c\.o\):.*|\1|p')
ninja -C "$build" --quiet -j "$(nproc)" rtally-nic "${objects[@]}"
echo "ok: ${#objects[@]} files compile for arm64"
