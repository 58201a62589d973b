PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --disable-pip-version-check --constraint constraints.txt
INSTALL := $(PIP_INSTALL) --editable
COMPILE := $(BIN)/python -m compileall -q config providers channels zeroclaw

.PHONY: install run test test-real bench soak lint constraints

install: .venv/installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "zeroclaw needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# All that development needs.
.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]' --quiet
	@$(COMPILE)
	@touch $@ .venv/runnable

# Only what running needs.
.venv/runnable: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing zeroclaw into .venv. This is needed once."
	$(INSTALL) .
	@$(COMPILE)
	@touch $@

run: .venv/runnable
	@$(BIN)/python -m zeroclaw.local > .venv/missing.txt
	@test ! -s .venv/missing.txt || $(PIP_INSTALL) --requirement .venv/missing.txt
	@command -v zeroclaw > /dev/null || echo 'To have the `zeroclaw` command, run `source $(BIN)/activate`.' >&2
	@$(BIN)/zeroclaw run

test: install
	$(BIN)/pytest -q -n auto --maxprocesses 4

test-real: install
	tests/real/setup.sh
	tests/real/setup-postgres.sh
	tests/real/setup-sandbox.sh
	tests/real/setup-synapse.sh
	$(INSTALL) '.[local]' --quiet
	tests/real/setup-chromium.sh
	$(BIN)/pytest -q -m real

bench: install
	$(BIN)/python -m tests.bench
	$(BIN)/python -m tests.bench.sandbox

soak: install
	$(BIN)/python -m tests.soak

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins whatever .venv holds now. Upgrade packages there first.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt
