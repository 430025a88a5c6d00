PYTHON ?= python3
BIN := .venv/bin
LOWEST := build/lowest
TESTS ?= -n 2

.PHONY: demo docs test test-lowest

demo: .venv/.demo
	$(BIN)/gapmeans fit examples/penguins_raw.csv --ignore Species -o out

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 2 --dist worksteal -q

# The manual as a site, in build/site. A broken link or docstring stops it.
docs: .venv/.test
	$(BIN)/sphinx-build -q -W --keep-going docs build/site

# The tests, with the lowest allowed version of each direct dependency.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install -q uv
	$(LOWEST)/bin/uv pip compile -q --python $(LOWEST) --resolution lowest-direct --no-deps \
		--extra dask pyproject.toml -o $(LOWEST)/versions.txt
	$(LOWEST)/bin/uv pip install -q --python $(LOWEST) -c $(LOWEST)/versions.txt -e ".[test]"
	$(LOWEST)/bin/pytest -q $(TESTS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[test]"
	touch $@
