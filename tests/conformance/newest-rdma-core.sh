#!/bin/bash
# newest-rdma-core.sh BUILD: runs the tests that use verbs on conda-forge's newest rdma-core.
set -euo pipefail
build=$(realpath "$1")

if ! command -v micromamba >/dev/null; then
	echo "micromamba is needed to fetch rdma-core: see https://mamba.readthedocs.io" >&2
	exit 1
fi

# Downloads stay in the build folder. The installation must be where the tests' user can read it.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
prefix=$scratch/rdma-core
micromamba create --quiet --yes --root-prefix "$build/conda" --prefix "$prefix" \
	--override-channels --channel conda-forge rdma-core

export LD_LIBRARY_PATH=$prefix/lib PATH=$prefix/bin:$PATH
[[ $(ldd "$build/rtally") == *"$prefix/lib/libibverbs"* ]] || {
	echo "the build does not load the libibverbs in $prefix" >&2
	exit 1
}
echo "Testing on $(basename "$prefix"/conda-meta/rdma-core-*.json .json)"
cd "$build"
ctest --output-on-failure --parallel "$(nproc)" --no-tests=error --tests-regex \
	'^(verbs|transport|steering|regions|counting|rdma_cm)/|^e2e/(count_device|demo|missing_counters|pingpong|report|sysfs)$'
