PYTHON ?= python3
BENCHMARKS ?= contacts calls nested lookups busy_agent plugins commands scale memory batch upsert new_files spill diff profile matching linking library quality spark
SPARK ?= 4.0.1
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
PROTOC := $(BIN)/python -m grpc_tools.protoc -Itidegate/tunnel=protos protos/tunnel.proto

.PHONY: demo test test-fast test-ceph test-spark test-upgrade lint protos docs bench bench-setup

demo: .venv/bin/tidegate
	$(BIN)/tidegate demo

# A run's workers have the lowest priority, and would wait for every other test if that had the usual one.
test: lint
	nice -n 18 $(BIN)/pytest -n auto --dist loadfile

test-fast: .venv/installed
	TIDEGATE_NO_SERVERS=1 nice -n 18 $(BIN)/pytest -n auto --dist loadfile -rfE

# The tests of S3, on Debian's radosgw in place of moto.
test-ceph: .venv/installed
	TIDEGATE_TEST_CEPH=1 TIDEGATE_NO_SKIPS=1 $(BIN)/pytest tests/connections tests/runs tests/site -k 's3 or bucket or an_object_is_taken'

# The client stays the installed one. Only the server, and the pyspark of its Python workers, are of that version.
test-spark: .venv/installed .venv/spark-$(SPARK)/pyspark
	TIDEGATE_TEST_SPARK_HOME=$(CURDIR)/.venv/spark-$(SPARK)/pyspark $(BIN)/pytest tests/warehouses/test_spark.py $(TESTS)

# Upgrades real servers from the release that TIDEGATE_UPGRADE_FROM names in git's history, by default 0.1.0.
test-upgrade: .venv/installed
	TIDEGATE_NO_SKIPS=1 $(BIN)/pytest -s tests/upgrade/trial.py

.venv/spark-%/pyspark:
	micromamba create --yes --quiet --no-deps --override-channels --channel conda-forge --prefix $(CURDIR)/$(@D) pyspark=$*

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q tests/test_imports.py
	fresh=$$(mktemp -d) && $(PROTOC) --python_out=$$fresh --pyi_out=$$fresh && \
		for file in $$fresh/tidegate/tunnel/*; do cmp $$file shared/$${file#$$fresh/} || exit 1; done && rm -r $$fresh

protos: .venv/installed
	$(PROTOC) --python_out=shared --pyi_out=shared

docs: .venv/installed
	$(BIN)/python docs/generate.py

# `make bench BENCHMARKS=calls` measures only that again, and takes the other figures from their last runs.
bench: bench-setup
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit 1; done
	$(BIN)/python -m benchmarks.report

bench-setup: .venv/installed benchmarks/.bentoml/installed benchmarks/.dlt-peer/installed
	$(INSTALL) '.[bench]'

benchmarks/.%/installed: benchmarks/%.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

.venv/installed: pyproject.toml constraints.txt | .venv/bin/python
	$(INSTALL) '.[dev]'
	touch $@

.venv/bin/tidegate: pyproject.toml | .venv/bin/python
	$(INSTALL) .

.venv/bin/python:
	$(PYTHON) -m venv .venv
