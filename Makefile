PYTHON ?= python3
# For another Python beside the usual one: make test PYTHON=python3.14 VENV=.venv-3.14
VENV ?= .venv
BIN := $(VENV)/bin
SOURCE := agents api audit cli console core engine lever rules store themes widgets
INSTALL := $(BIN)/python -m pip install --quiet --config-settings editable_mode=strict

.PHONY: demo test lint check install lowest reliability ollama agents frameworks bench cron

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
install: $(VENV)/ready
	@find $(SOURCE) -type f ! -name '*.pyc' | sort > $(VENV)/files.new
	@cmp -s $(VENV)/files.new $(VENV)/files || $(INSTALL) --no-deps --no-build-isolation -e .
	@mv $(VENV)/files.new $(VENV)/files

$(VENV)/ready: pyproject.toml
	@echo 'Installing into $(VENV), which takes about a minute the first time.'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) -e '.[dev]'
	touch $@

# Installs the oldest release that pyproject.toml allows of each dependency, and runs tests that
# use them all.
LOWEST_TESTS := tests/setup tests/gate/test_model_seats.py tests/watch/test_notifications.py \
	tests/watch/test_signals.py tests/lever/test_freezing.py tests/audit/test_sources.py \
	tests/audit/test_statuses.py tests/console/test_acting.py
lowest: install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest --resolution lowest-direct \
		-r pyproject.toml --extra postgres
	$(BIN)/uv pip install --quiet --python .venv-lowest '.[dev]'
	.venv-lowest/bin/pytest -q $(LOWEST_TESTS) $(ARGS)

# The long form of the crash, law and broken-home tests. `make test` runs a short one.
reliability: install
	FULL=1 $(BIN)/pytest -q -rP --timeout 0 tests/reliability

# Five seats on a real Ollama server, shown in the real console. Needs `ollama` on PATH.
ollama: install
	$(BIN)/python tests/live/ollama.py

# The recipes of docs/python.md and docs/mcp.md, in the real frameworks, on a mock model.
frameworks: .venv-frameworks/ready
	.venv-frameworks/bin/python -m pip install --quiet --no-deps --force-reinstall .
	.venv-frameworks/bin/pytest -q tests/live/agent_frameworks.py tests/live/mcp_sdk.py $(ARGS)

.venv-frameworks/ready: pyproject.toml tests/live/frameworks.txt
	$(PYTHON) -m venv .venv-frameworks
	.venv-frameworks/bin/python -m pip install --quiet '.[postgres]' -r tests/live/frameworks.txt
	touch $@

# Real Claude Code, Codex and Gemini CLI, against a mock model. Needs Linux, root, and npm.
agents: install
	$(BIN)/python tests/live/agents.py $(ARGS)

# Routines under BusyBox's cron daemon, beside PostgreSQL. Needs `busybox`, `curl` and root.
cron: install
	$(BIN)/pytest -q tests/live/cron.py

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
