PYTHON ?= python3
BIN := .venv/bin
# The tests start many Pythons. Where bytecode is switched off, as in many containers, each would compile the source.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

.PHONY: run test quick lint

run: .venv/installed
	$(BIN)/python -m bench run --methods all

test: .venv/installed
	$(PYTEST)

quick: .venv/installed
	$(PYTEST) -m 'not trains'

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
