# The Python package is tested as users get it: installed from the wheel.

.PHONY: site test-python bench-frames

SITE := build/site
WITH_SITE := PYTHONPATH="$(abspath $(SITE))"

site: quick-wheel
	rm -rf $(SITE)
	$(TOOLS)/pip install --quiet --disable-pip-version-check --no-deps --no-index --find-links build/wheel \
		--target $(SITE) merganser

test: test-python

# dbt has an environment of its own, because it and mypy need different versions of pathspec.
test-python: site
	@scripts/venv build/dbt $$(cat test/python/dbt.txt)
	$(WITH_SITE) $(TOOLS)/pytest test/python

bench-frames: site
	$(WITH_SITE) $(TOOLS)/python bench/frames.py $(OPTIONS)

.PHONY: test-dask test-dask-workers test-dask-large bench-dask

test: test-dask

test-dask: site
	$(WITH_SITE) $(TOOLS)/pytest test/dask

test-dask-workers: site
	$(WITH_SITE) $(TOOLS)/pytest test/dask/test_workers.py

test-dask-large: site
	$(WITH_SITE) $(TOOLS)/pytest test/dask/larger_than_memory.py

bench-dask: site
	$(WITH_SITE) $(TOOLS)/python bench/cluster.py $(OPTIONS)
