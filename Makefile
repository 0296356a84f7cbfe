# A thin front for CMake. `make test` and `make demo` first install any missing Debian packages.
BUILD ?= build
JOBS ?= $(shell nproc)

.PHONY: all demo test test-kernel test-newest bench lint format clean

all:
	@scripts/install-packages build
	@test -f $(BUILD)/build.ninja || cmake -S . -B $(BUILD) -G Ninja
	@cmake --build $(BUILD)

test:
	@scripts/install-packages build test
	@cmake -S . -B $(BUILD) -G Ninja >/dev/null
	@$(MAKE) --no-print-directory all
	@cd $(BUILD) && ctest --output-on-failure --parallel $(JOBS)

# Boots Debian's kernel under QEMU. The first run downloads it.
test-kernel: all
	@scripts/install-packages test kernel
	@tests/kernel/compare.sh $(BUILD)

demo: all
	@scripts/demo $(BUILD)

# BENCH names some of the folders in bench/; all are run by default.
bench:
	@scripts/install-packages build test kernel bench
	@cmake -S . -B $(BUILD) -G Ninja -DRTALLY_BENCH=ON >/dev/null
	@$(MAKE) --no-print-directory all
	@bench/run $(BUILD) $(BENCH)

# Runs the tests that use verbs again, on conda-forge's newest rdma-core. Needs micromamba.
test-newest: all
	@scripts/install-packages test
	@tests/conformance/newest-rdma-core.sh $(BUILD)

lint: all
	@scripts/install-packages lint
	@scripts/lint $(BUILD)

format:
	@git ls-files -z --cached --others --exclude-standard '*.[ch]' | xargs -0 clang-format -i

clean:
	rm -rf $(BUILD)
