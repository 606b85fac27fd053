PYTHON ?= python3
BIN := .venv/bin
SOURCE := agents api audit cli console core engine lever rules store themes widgets
INSTALL := $(BIN)/python -m pip install --quiet --config-settings editable_mode=strict

.PHONY: demo test lint check install reliability ollama bench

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
	@echo 'Installing into .venv, which takes about a minute the first time.'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) -e '.[dev]'
	touch $@

# The long form of the crash, law and broken-home tests. `make test` runs a short one.
reliability: install
	FULL=1 $(BIN)/pytest -q -rP --timeout 0 tests/reliability

# Five seats on a real Ollama server, shown in the real console. Needs `ollama` on PATH.
ollama: install
	$(BIN)/python tests/live/ollama.py

# Measures an ordinary install, beside its peers. ARGS names the parts to run.
bench: .venv-bench/ready .venv-toolong/ready
	.venv-bench/bin/python -m pip install --quiet --no-deps --force-reinstall .
	.venv-bench/bin/python bench/run.py $(ARGS)

.venv-bench/ready: pyproject.toml bench/peers.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet '.[postgres]' -r bench/peers.txt
	touch $@

# toolong needs an older Textual than killgate does.
.venv-toolong/ready:
	$(PYTHON) -m venv .venv-toolong
	.venv-toolong/bin/python -m pip install --quiet toolong==1.5.0
	touch $@
