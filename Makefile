# aiogram does not install on Python 3.15.
IS_SUPPORTED := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))'
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name $(IS_SUPPORTED) 2> /dev/null && echo $$name && exit; done; echo python3)
# To try another Python: make test PYTHON=python3.14 VENV=/tmp/py314
VENV := .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/pip install --disable-pip-version-check --constraint constraints.txt
INSTALL := $(PIP_INSTALL) --editable
COMPILE := $(BIN)/python -m compileall -q config providers channels zeroclaw

.PHONY: install run test test-real test-image test-tool-calls bench soak lint constraints

install: $(VENV)/installed

$(BIN)/pip:
	@$(PYTHON) $(IS_SUPPORTED) || { echo "zeroclaw needs Python 3.11 to 3.14. Install one, or name it: make PYTHON=/path/to/python3.14" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

# All that development needs.
$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]' --quiet
	@$(COMPILE)
	@touch $@ $(VENV)/runnable

# Only what running needs.
$(VENV)/runnable: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing zeroclaw into $(VENV). This is needed once."
	$(INSTALL) .
	@$(COMPILE)
	@touch $@

run: $(VENV)/runnable
	@$(BIN)/python -m zeroclaw.local > $(VENV)/missing.txt
	@test ! -s $(VENV)/missing.txt || $(PIP_INSTALL) --requirement $(VENV)/missing.txt
	@command -v zeroclaw > /dev/null || echo 'To have the `zeroclaw` command, run `source $(BIN)/activate`.' >&2
	@$(BIN)/zeroclaw run

# Many tests start zeroclaw, which compiles each edited file anew if PYTHONDONTWRITEBYTECODE is set.
test: install
	@$(COMPILE)
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

test-real: install
	tests/real/setup.sh
	tests/real/setup-postgres.sh
	tests/real/setup-sandbox.sh
	tests/real/setup-synapse.sh $(abspath $(BIN))/python
	tests/real/setup-conformance.sh
	tests/real/setup-libreoffice.sh
	tests/real/setup-emulate.sh
	$(INSTALL) '.[local]' --quiet
	tests/real/setup-chromium.sh
	$(BIN)/pytest -q -m real

# ENGINE is docker, podman or buildah. BASE replaces the base image, and BASE=zeroclaw-stand-in needs no registry.
ENGINE ?= docker
test-image: install
	$(if $(filter zeroclaw-stand-in,$(BASE)),tests/real/setup-stand-in.sh)
	ENGINE=$(ENGINE) BASE=$(BASE) $(BIN)/pytest -q -m heavy tests/real/test_image.py

test-tool-calls: install
	$(INSTALL) '.[local]' --quiet
	$(BIN)/pytest -q -m heavy tests/real/test_tool_calls.py

bench: install
	$(BIN)/python -m tests.bench
	$(BIN)/python -m tests.bench.sandbox
	$(BIN)/python -m tests.bench.knowledge
	$(BIN)/python -m tests.bench.flood
	$(BIN)/python -m tests.bench.caching
	$(BIN)/python -m tests.bench.commands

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
