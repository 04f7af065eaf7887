# The tests that need a build of DuckDB and are written in Rust. docs/testing.md describes them.

QUERIES ?= 20000
SEED ?= $(shell date +%s)

DIFFERENTIAL := cargo run --quiet --bin differential --

.PHONY: test-sql test-differential test-differential-long test-robustness

test-sql: shell
	cargo test --package merganser-driver --package merganser-test --lib --test sqltest
	cargo run --quiet --bin sqltest

# The two runs take different seeds, so that each adds queries of its own.
test-differential: shell extension $(OFFICIAL)
	$(DIFFERENTIAL)
	$(DIFFERENTIAL) --seed 1000 --shell $(OFFICIAL) --before "LOAD '$(abspath $(EXTENSION))'"

# QUERIES of each of the five kinds on small tables, then a few on tables that spill.
test-differential-long: shell $(OFFICIAL)
	$(DIFFERENTIAL) --seed $(SEED) --queries $(QUERIES) --plans-every 20
	$(DIFFERENTIAL) --seed $(SEED) --queries $$(($(QUERIES) / 100)) --large --before "SET memory_limit = '100MB'"

test-robustness: release $(OFFICIAL)
	cargo test --package merganser-test --test robustness
