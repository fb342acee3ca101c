# Each target sets up what it needs in .venv. ARGS goes to its command: make demo ARGS=--psql
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench
.PRECIOUS: $(VENV)/has-%

demo: $(VENV)/has-demo
	@$(BIN)/pgrec demo $(ARGS)

test: $(VENV)/has-test
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: $(VENV)/has-lint $(VENV)/has-bench
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# pgvector is one of the baselines. If micromamba can install a server that has it, every benchmark runs on that.
BENCH_SERVER := $(if $(PGREC_PG_BIN),,$(if $(shell command -v micromamba),$(VENV)/postgresql/bin))
bench: $(VENV)/has-bench $(BENCH_SERVER)
	$(if $(BENCH_SERVER),PGREC_PG_BIN=$(BENCH_SERVER)) $(BIN)/python -m bench $(ARGS)

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/postgresql/bin: | $(BIN)/pip
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --override-channels --channel conda-forge \
		postgresql=18 pgvector
