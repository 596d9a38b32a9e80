PYTHON ?= python3
# The newest peers need Python 3.12.
BENCH_PYTHON ?= $(shell for p in python3.13 python3.12 $(PYTHON); do $$p -c "" 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin

.PHONY: demo test lint install bench bench-features

demo: .venv/.core
	$(BIN)/bellwork solve fire

test: install
	$(BIN)/pytest -n 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

bench: .venv-bench/.ready
	.venv-bench/bin/python benchmarks/families.py --chart docs/images/benchmark.png

bench-features: install
	for table in benchmarks/time_*.py; do $(BIN)/python $$table || exit; done

install: .venv/.dev

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

.venv-bench/.ready: pyproject.toml benchmarks/requirements.txt
	$(BENCH_PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --editable . --requirement benchmarks/requirements.txt
	touch $@
