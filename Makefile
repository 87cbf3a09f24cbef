# Every target sets up what it needs, in .venv/.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
DATASET ?= anhui_iswg
RUN_OPTIONS = $(if $(MODELS),--models "$(MODELS)") $(ARGS)

.PHONY: bench forecast ui test test-slow lint benchmarks install install-dev

bench forecast: install
	@$(BIN)/harness $@ "$(DATASET)" $(RUN_OPTIONS)

ui: install
	@$(BIN)/harness ui $(ARGS)

test: install-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow" $(ARGS)

test-slow: .venv/installed-slow .venv-mlflow2/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow -rsfE $(ARGS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: install-dev
	$(BIN)/python benchmarks/speed.py $(ARGS)

install: .venv/installed
install-dev: .venv/installed-dev

# xgboost-cpu, which 0.1.0 installed, owns the same files as xgboost, so it has to go first.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@if $(BIN)/pip show xgboost-cpu >/dev/null 2>&1; then \
		$(BIN)/pip uninstall --quiet --yes xgboost-cpu xgboost; fi
	$(INSTALL) .
	@$(BIN)/python -m compileall -q harness
	@touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) ".[dev]"
	@touch $@

.venv/installed-slow: .venv/installed-dev
	$(INSTALL) ".[dev,chronos]"
	@touch $@

# An old server for the tests to log to.
.venv-mlflow2/installed:
	$(PYTHON) -m venv .venv-mlflow2
	.venv-mlflow2/bin/pip install --quiet --no-compile "mlflow==2.22.5" "sqlalchemy<2.1"
	@touch $@
