# Each target makes the virtual environment that it needs in .venv. None needs root.
PYTHON ?= python3
BIN := .venv/bin
DATA ?=
# Many tests wait on real processes, so more workers than cores finish sooner.
PYTEST := $(BIN)/python -m pytest --numprocesses 4 --dist worksteal

.PHONY: demo test test-slow check

demo: .venv/.sim
	$(BIN)/glocal-sim demo $(DATA) --out out

test: .venv/.dev
	$(PYTEST) -m 'not slow'

test-slow: .venv/.dev
	$(PYTEST) -m slow

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.sim .venv/.dev: .venv/.%: pyproject.toml | $(BIN)/pip
	@echo "Installing Glocal and its '$*' extra into .venv"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable ".[$*]"
	@$(BIN)/python -m compileall -q shared edge hub firmware_sim
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Glocal needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
