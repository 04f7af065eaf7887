# docs/building.md describes the targets.
.PHONY: release shell debug engine clean

release: engine
	@scripts/build release shell library

shell: engine
	@scripts/build release shell

debug: engine
	@scripts/build debug shell library

engine:
	@scripts/install-tools build
	@scripts/build-engine

clean:
	rm -rf build target

-include test/test.mk bench/bench.mk
