# Every target sets up what it needs in .venv. Pass options in ARGS, as in: make serve ARGS="--port 8080"
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NO_DATABASE := tests/engine tests/tables tests/formats tests/service/test_tensor_fuzz.py

.PHONY: serve test test-postgres kernels lint format check-install constraints

serve: $(VENV)/.installed
	$(BIN)/namu serve $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/pytest $(ARGS)

# The tests that use a database, on a throwaway PostgreSQL from Debian's `postgresql` package.
# The empty URL leaves the address and the password to the PG* variables that pg_virtualenv sets.
test-postgres: $(VENV)/.installed-dev
	NAMU_TEST_POSTGRES=postgresql:// pg_virtualenv -t $(BIN)/pytest $(addprefix --ignore ,$(NO_DATABASE)) $(ARGS)

kernels: $(VENV)/.installed-dev
	$(BIN)/python -c 'from engine.warmup import warm_up; warm_up()'

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Installs the last commit as a wheel and from git, each in a clean environment, and trains a model with it.
check-install: $(VENV)/.installed-dev
	$(BIN)/pytest tests/service/check_install.py $(ARGS)

constraints: $(VENV)/.installed-dev
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Namu needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Namu's libraries into $(VENV)"
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Namu's libraries and development tools into $(VENV)"
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.installed
