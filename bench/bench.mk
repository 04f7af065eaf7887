# docs/benchmarks.md describes the targets and their variables.

.PHONY: bench bench-smoke bench-peers test-bench

PEERS := build/peers/bin/python
BIO_PEER := build/bio-peer/bin/python
BENCH = cargo run --quiet --release --package merganser-bench --
BENCH_OPTIONS = $(addprefix --suite ,$(SUITES)) $(if $(SQL),--sql "$(SQL)") $(if $(DATABASE),--database "$(DATABASE)") \
	$(if $(DATA),--data "$(DATA)") $(addprefix --baseline ,$(BASELINE)) $(addprefix --candidate ,$(CANDIDATE)) \
	$(addprefix --peers ,$(wildcard $(PEERS))) $(addprefix --bio-peer ,$(wildcard $(BIO_PEER))) $(OPTIONS)

bench: shell $(OFFICIAL)
	@$(BENCH) run $(BENCH_OPTIONS)

bench-smoke: shell $(OFFICIAL)
	@cargo build --release --package merganser-bench
	@timeout 300 $(BENCH) run --scale 0.02 --warm-ups 1 --trials 3 --iterations 1 --limit 1 --out build/bench/smoke \
		$(BENCH_OPTIONS)

bench-peers:
	@scripts/venv build/peers $$(cat bench/peers.txt)
	@scripts/venv build/bio-peer polars-bio==0.36.2

test: test-bench

test-bench: shell $(OFFICIAL)
	cargo test --package merganser-bench
