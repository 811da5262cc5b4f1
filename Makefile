PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-rust test-older lint lint-rust bench survey build wheel

demo: build
	$(BIN)/python examples/breast_cancer.py report.html

test: build test-rust $(VENV)/test.installed
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

test-rust:
	cargo test --locked --lib

# The tests of input and files, with older libraries in an environment of their own.
OLDER_TESTS := tests/data tests/io tests/base/test_invalid_parameters.py \
	tests/models/test_categorical_features.py

test-older: build
	$(MAKE) VENV=$(VENV)/older $(VENV)/older/older.installed
	PYTHONPATH=python $(VENV)/older/bin/python -m pytest -q -n auto --maxprocesses 4 $(OLDER_TESTS)

lint-rust: | $(BIN)/python
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN))/python cargo clippy --locked --all-targets --all-features -- -D warnings

lint: build lint-rust $(VENV)/lint.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml oddsmith._oddsmith

# ROWS picks rows by regular expression: make bench ROWS="QDA roc_auc"
bench: build $(VENV)/bench.installed
	$(BIN)/python -m benches $(ROWS)

survey: build $(VENV)/bench.installed
	$(BIN)/python -m benches.survey $(ROWS)

build: $(VENV)/demo.installed
	. $(BIN)/activate && maturin develop --release --locked

# On Linux, zig links against glibc 2.17 in place of this machine's, so the wheel is portable.
PORTABLE := $(if $(filter Linux,$(shell uname -s)),--zig --compatibility manylinux2014)

wheel: $(VENV)/wheel.installed
	rm -rf dist
	. $(BIN)/activate && maturin sdist --out dist
	. $(BIN)/activate && maturin build --release --locked --out dist $(PORTABLE)

# Each name is a dependency group in pyproject.toml.
$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
