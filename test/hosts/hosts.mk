# The tests of the light extension in official hosts. docs/platforms.md describes them.

.PHONY: test-oldest test-hosts test-wheels test-dist test-arm test-wasm test-wasm-demo bench-hosts

test-oldest: quick-wheel
	WHEELS=build/wheel QUERIES=150 scripts/test-host python $(OLDEST_VERSION) sql queries

test-hosts: test-wheels test-dist test-arm test-wasm test-wasm-demo

test-wheels: wheel
	@scripts/venv build/auditwheel auditwheel==6.8.2
	$(TOOLS)/pytest test/hosts/test_portability.py
	for release in $(KNOWN_VERSIONS); do scripts/test-host python $$release sql queries || exit; done

test-dist: dist python-tools $(OFFICIAL)
	$(TOOLS)/pytest test/hosts/test_tarball.py test/clients/test_release.py
	cargo run --quiet --bin sqltest -- --shell build/dist/$(DIST)/bin/duckdb test/sql
	cargo run --quiet --bin sqltest -- --shell $(OFFICIAL) --label unpatched \
		--before "LOAD '$(abspath build/$(BUILD)/aggjoin.duckdb_extension)'" test/sql

test-arm:
	$(MAKE) wheel DUCKDB_PLATFORM=linux_arm64
	scripts/test-host qemu $(call common,DUCKDB_VERSION) sql

test-wasm: wasm-build-only wasm/node_modules
	for release in $(WASM_VERSIONS); do scripts/test-host wasm $$release sql || exit; done

test-wasm-demo: wasm
	@scripts/install-tools browser
	node --test wasm/demo.test.mjs

bench-hosts: wheel wasm-build-only wasm/node_modules
	for release in $(KNOWN_VERSIONS); do scripts/test-host python $$release speed || exit; done
	for release in $(WASM_VERSIONS); do scripts/test-host wasm $$release speed || exit; done
