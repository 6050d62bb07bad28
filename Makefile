PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-fast lint docs

demo: .venv/.base
	$(BIN)/lc-pruners demo

test: .venv/.dev
	$(BIN)/python -m pytest -q

test-fast: .venv/.dev
	$(BIN)/python -m pytest -q -m "not slow"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: .venv/.base requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@
