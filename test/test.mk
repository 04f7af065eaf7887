# The tests that need a build of DuckDB and are written in Rust. docs/testing.md describes them.

QUERIES ?= 50000
SEED ?= $(shell date +%s)

DIFFERENTIAL := cargo run --quiet --bin differential --

.PHONY: test-sql test-differential test-differential-long test-robustness

test-sql: shell
	cargo test --package merganser-driver --package merganser-test --lib --test sqltest
	cargo run --quiet --bin sqltest

test-differential: shell
	$(DIFFERENTIAL)

# QUERIES for each operator on small tables, then a few on tables that spill.
test-differential-long: shell
	$(DIFFERENTIAL) --seed $(SEED) --queries $(QUERIES)
	$(DIFFERENTIAL) --seed $(SEED) --queries $$(($(QUERIES) / 100)) --large --before "SET memory_limit = '100MB'"

test-robustness: release $(OFFICIAL)
	cargo test --package merganser-test --test robustness
