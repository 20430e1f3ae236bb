PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test lint

demo: $(INSTALLED)
	rm -rf results/demo.h5 results/demo.h5.parts
	"$(BIN)/mpiexec" -n 2 "$(BIN)/distevo" run jobs/demo.toml -o results/demo.h5
	"$(BIN)/distevo" show results/demo.h5

test: $(INSTALLED)
	"$(BIN)/pytest"

lint: $(INSTALLED)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

$(INSTALLED): setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/pip" install --quiet --editable ".[mpich,dev]"
	touch $@
