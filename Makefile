PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test test-slow test-cluster test-hosts test-docker lint

demo: $(INSTALLED)
	rm -rf results/demo.h5 results/demo.h5.parts
	"$(BIN)/mpiexec" -n 2 "$(BIN)/distevo" run jobs/demo.toml -o results/demo.h5
	"$(BIN)/distevo" show results/demo.h5
	"$(BIN)/distevo" report results/demo.h5 -o results/demo.html

test: $(INSTALLED)
	"$(BIN)/pytest" -m "not slow"

test-slow: $(INSTALLED)
	"$(BIN)/pytest" -m slow

# Needs root, and the Debian packages that .ci/run installs.
test-cluster: $(INSTALLED)
	$(MAKE) --jobs=2 --output-sync test-hosts test-docker ENGINE=buildah

test-hosts: $(INSTALLED)
	tests/cluster/sandbox.sh "$(BIN)/pytest" tests/cluster

test-docker:
	docker/test.sh

lint: $(INSTALLED)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

$(INSTALLED): setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/pip" install --quiet --editable ".[mpich,dev]"
	touch $@
