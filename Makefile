PYTHON ?= python3
BIN := .venv/bin
SOURCE := api cli console engine lever schedulers store themes widgets
INSTALL := $(BIN)/python -m pip install --quiet --config-settings editable_mode=strict

.PHONY: demo test lint check install

demo: install
	$(BIN)/killgate demo

test: install
	$(BIN)/pytest -q -n auto $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

# A strict editable install links files one by one, so it is redone when the list changes.
install: .venv/ready
	@find $(SOURCE) -type f ! -name '*.pyc' | sort > .venv/files.new
	@cmp -s .venv/files.new .venv/files || $(INSTALL) --no-deps --no-build-isolation -e .
	@mv .venv/files.new .venv/files

.venv/ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) -e '.[dev]'
	touch $@

-include bench/targets.mk tests/*/targets.mk
