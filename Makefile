PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: example test lint

example: $(VENV)/.example
	cd examples/shop && "$(BIN)/barca" run report --pretty

test: $(VENV)/.test
	"$(BIN)/pytest" -q -n auto --durations=5

lint: $(VENV)/.test
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv "$(VENV)"

$(VENV)/.example: $(VENV)/pyvenv.cfg pyproject.toml
	"$(BIN)/pip" install -q -e ".[examples]"
	touch $@

$(VENV)/.test: $(VENV)/pyvenv.cfg pyproject.toml
	"$(BIN)/pip" install -q -e ".[test,lint]" -e plugins/executors/barca_dask
	touch $@
