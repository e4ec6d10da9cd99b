PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: example test lint field field-latest field-oldest

example: $(VENV)/.example
	cd examples/shop && "$(BIN)/barca" run report --pretty

test: $(VENV)/.test
	"$(BIN)/pytest" -q -n auto --durations=5

lint: $(VENV)/.test
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

field: field-oldest field-latest

field-latest: .venv-field-latest/.installed
	.venv-field-latest/bin/pytest -q -n auto --durations=5 field
	.venv-field-latest/bin/pytest -q tests/test_manual.py -k recipe

# Between them, these folders of tests use each of barca's dependencies.
field-oldest: .venv-field-oldest/.installed
	.venv-field-oldest/bin/pytest -q -n auto -m oldest field
	.venv-field-oldest/bin/pytest -q -n auto $(addprefix tests/,commands parsers remote server sinks values)

.venv-field-%/.installed: pyproject.toml field/install field/requirements-%.txt
	PYTHON="$(PYTHON)" field/install $* $(@D)
	touch $@

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv "$(VENV)"

$(VENV)/.example: $(VENV)/pyvenv.cfg pyproject.toml
	"$(BIN)/pip" install -q -e ".[examples]"
	touch $@

$(VENV)/.test: $(VENV)/pyvenv.cfg pyproject.toml
	"$(BIN)/pip" install -q -e ".[test,lint]" -e plugins/executors/barca_dask
	touch $@
