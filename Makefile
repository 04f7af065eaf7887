# docs/building.md describes the targets.

PREFIX ?= /usr/local
# What `make install` and `make dist` take: `tuned`, or `release`, which is that of a plain `make`.
BUILD := tuned

RELEASE := build/release
EXTENSION := $(RELEASE)/aggjoin.duckdb_extension
OFFICIAL := build/official/duckdb
TOOLS := build/tools/bin
BUILD_WHEEL := $(TOOLS)/hatchling build --target wheel --directory
KNOWN_VERSIONS = $(shell bash -c 'source scripts/common.sh && known_versions')
OLDEST_VERSION = $(firstword $(KNOWN_VERSIONS))
# The releases of DuckDB in the builds of duckdb-wasm that wasm/package.json names.
WASM_VERSIONS ?= 1.4.3 2.0.0

common = $(shell bash -c 'source scripts/common.sh && echo $$$1')
DIST = merganser-$(call common,VERSION)-linux-$(shell uname -m)

# Only micromamba can fetch the old libraries that make a wheel or the tuned build portable.
TOOLCHAIN = $(or $(DUCKDB_PLATFORM),$(shell bash -c \
  'source scripts/common.sh && type -P micromamba >/dev/null && native_platform || echo native'))
WARN_IF_NATIVE = test $(TOOLCHAIN) != native || \
  echo "warning: this will need this machine's glibc or a newer one. With micromamba, 2.28 would do." >&2

.PHONY: release shell tuned debug extension wasm wasm-build-only wheel quick-wheel engine install dist demo clean python-tools
.PHONY: test test-kernels test-shell test-clients test-extension test-scripts smoke sanitize lint
.PHONY: apply-patches export-patches
# Ninja and cargo use every core already, and the targets share build folders.
.NOTPARALLEL:

release: engine
	@scripts/build release shell library

shell: engine
	@scripts/build release shell

tuned: export MERGANSER_TOOLCHAIN = $(TOOLCHAIN)
tuned:
	@$(WARN_IF_NATIVE)
	@scripts/install-tools build tune
	@scripts/train
	@scripts/build-engine tuned
	@scripts/build tuned shell library extension

debug: engine
	@scripts/build debug shell library

ifdef DUCKDB_VERSION
extension:
	@scripts/build-extension $(or $(DUCKDB_PLATFORM),native) $(DUCKDB_VERSION)
else
extension: engine
	@scripts/build release extension
endif

wasm-build-only:
	@scripts/build-extension wasm_eh $(WASM_VERSIONS)

wasm: wasm-build-only wasm/node_modules
	cd wasm && node build_demo.mjs

wasm/node_modules: wasm/package-lock.json
	@scripts/install-tools node
	cd wasm && npm ci --no-audit --no-fund --ignore-scripts

wheel: python-tools
	@$(WARN_IF_NATIVE)
	MERGANSER_TOOLCHAIN=$(TOOLCHAIN) $(BUILD_WHEEL) build/dist

# The wheel that `make test` tests: this machine's toolchain, and the oldest and the newest release.
quick-wheel: python-tools
	rm -rf build/wheel
	MERGANSER_RELEASES="$(OLDEST_VERSION) $(call common,DUCKDB_VERSION)" $(BUILD_WHEEL) build/wheel

engine:
	@scripts/install-tools build
	@scripts/build-engine

install: $(BUILD)
	DESTDIR="$(DESTDIR)" cmake --install build/$(BUILD) --strip --prefix "$(PREFIX)"

dist: $(BUILD) $(if $(filter release,$(BUILD)),extension)
	rm -rf build/dist/$(DIST)
	cmake --install build/$(BUILD) --strip --prefix build/dist/$(DIST)
	cp -r LICENSE README.md docs scripts/demo.sql build/$(BUILD)/repository build/dist/$(DIST)
	tar -czf build/dist/$(DIST).tar.gz -C build/dist --owner=0 --group=0 $(DIST)

demo: release
	@$(RELEASE)/duckdb -no-init -f scripts/demo.sql

clean:
	rm -rf build target

test: test-kernels test-sql test-differential test-robustness test-shell test-extension test-clients test-scripts

test-kernels:
	cargo test --package merganser-kernels

test-shell: release $(OFFICIAL) python-tools
	$(TOOLS)/pytest test/shell

test-extension: extension $(OFFICIAL)
	cargo run --quiet --bin sqltest -- --shell $(OFFICIAL) --before "LOAD '$(abspath $(EXTENSION))'" --label unpatched test/sql

test-clients: quick-wheel $(OFFICIAL)
	$(MAKE) dist BUILD=release
	$(TOOLS)/pytest test/clients

test-scripts: engine python-tools
	$(TOOLS)/pytest test/scripts

smoke: smoke-demo bench-smoke

.PHONY: smoke-demo
smoke-demo: release
	timeout 120 $(RELEASE)/duckdb -no-init -f scripts/demo.sql

sanitize: engine
	@scripts/install-tools sanitize
	@scripts/build sanitize shell
	cargo run --quiet --bin sqltest -- --shell build/sanitize/duckdb test/sql

lint: python-tools
	@scripts/install-tools lint
	@scripts/lint

apply-patches export-patches:
	@scripts/$@

python-tools:
	@scripts/venv build/tools $$(cat scripts/python-tools.txt)

$(OFFICIAL):
	@scripts/venv $(@D)/venv duckdb-cli==$(call common,DUCKDB_VERSION)
	ln -sf "$$(realpath $(@D)/venv/lib/python*/site-packages/duckdb_cli/duckdb)" $@

-include test/test.mk bench/bench.mk python/python.mk test/hosts/hosts.mk
