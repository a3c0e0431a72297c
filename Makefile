PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed
TOOLS := .venv/tools-installed

.PHONY: install demo stream test lint bench

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/tagreuse evaluate sim:demo

stream: $(INSTALLED)
	$(BIN)/python -m streams.demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 15 -m 'not bounds'
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m bounds

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(TOOLS)
	$(BIN)/python -m benchmarks $(ONLY)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

$(TOOLS): $(INSTALLED)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
