# Every target sets up what it needs, in .venv/.
PYTHON ?= python3
BIN := .venv/bin
DATASET ?= anhui_iswg
RUN_OPTIONS = $(if $(MODELS),--models "$(MODELS)") $(ARGS)

.PHONY: bench forecast ui test lint benchmarks install

bench forecast: install
	@$(BIN)/harness $@ "$(DATASET)" $(RUN_OPTIONS)

ui: install
	@$(BIN)/harness ui $(ARGS)

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: install
	$(BIN)/python benchmarks/speed.py $(ARGS)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	@touch $@
