# Each target sets up what it needs, in .venv and node_modules. ARGS goes to its command.

PYTHON ?= python3
NEWEST_PYTHON ?= python3.13
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile
NODE := $(shell command -v npm)
NODE_MODULES := $(if $(NODE),node_modules/.package-lock.json)

.PHONY: demo test test-all test-slow test-oldest test-newest test-js lint generated fuzz soak bench clients image

demo: .venv/.product
	$(BIN)/sse-chaos demo $(ARGS)

test: .venv/.group-test
	$(BIN)/pytest $(PARALLEL) -m "not slow" $(ARGS)

test-all: test test-slow test-oldest test-newest test-js

test-slow: .venv/.group-test $(NODE_MODULES)
	$(BIN)/pytest $(PARALLEL) -m slow $(ARGS)

test-js: .venv/.product $(NODE_MODULES)
	$(if $(NODE),npm test,@echo "Node was not found: the JavaScript and browser tests did not run."; test -z "$$CI")

# The core's and the server's tests, on the oldest release of each dependency that we allow.
test-oldest: .venv-oldest/.ready
	.venv-oldest/bin/pytest $(PARALLEL) tests/core tests/server tests/cli tests/demo -m "not slow" $(ARGS)

# The quick tests again, on the newest Python that we test.
test-newest: .venv-newest/.ready
	.venv-newest/bin/pytest $(PARALLEL) -m "not slow" $(ARGS)

lint: .venv/.group-dev $(NODE_MODULES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(if $(NODE),npm run lint,@echo "Node was not found: eslint and tsc did not run."; test -z "$$CI")

generated: .venv/.product node_modules/.package-lock.json
	$(BIN)/sse-chaos schema > configs/profile.schema.json
	$(BIN)/python -m scripts.fault_reference
	npm run types

fuzz: .venv/.group-fuzz
	$(BIN)/python -m fuzz $(ARGS)

soak: .venv/.group-test
	$(BIN)/python -m benchmarks.soak $(ARGS)

bench: .venv/.group-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

clients: .venv/.group-test $(NODE_MODULES)
	$(BIN)/python -m compat.table $(ARGS)

image:
	scripts/check-image.sh

.venv/.product: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(PIP) install 'pip>=25.1'
	$(PIP) install --editable .
	@touch $@

.venv/.group-%: .venv/.product
	$(PIP) install --group $*
	@touch $@

.venv-oldest/.ready: .venv/.product
	$(PYTHON) -m venv --clear --without-pip .venv-oldest
	$(BIN)/python -m scripts.oldest_requirements > .venv-oldest/oldest.txt
	$(PIP) --python .venv-oldest install --requirement .venv-oldest/oldest.txt --group test-server --editable .
	@touch $@

.venv-newest/.ready: .venv/.product
	@$(NEWEST_PYTHON) -m venv --clear --without-pip .venv-newest || { echo "Python 3.13 is needed: make NEWEST_PYTHON=path/to/python3.13"; exit 1; }
	$(PIP) --python .venv-newest install --group test --editable .
	@touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci
