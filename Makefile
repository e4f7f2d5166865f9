# make run [STUDY=name-or-file] [MODEL="a b"] [STIMULI=file] [QUESTIONS=file] [WAREHOUSE=folder]

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Most tests keep one core busy, so files run side by side, each on one thread. Many start numgeom
# afresh, so its bytecode is kept, even in a container that turns that off.
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

# Paths reach the shell through the environment, so that spaces and quotes in them stay text.
export STUDY STIMULI QUESTIONS WAREHOUSE
study := $(if $(STUDY),"$$STUDY")
# The targets must agree on the folder, and numgeom alone knows how a study names it.
warehouse := --warehouse $(if $(WAREHOUSE),"$$WAREHOUSE","$$($(BIN)/python -m numgeom.pipeline.cli.folder "$$STUDY" "$$STIMULI" "$$QUESTIONS")")
inputs := $(study) $(warehouse) $(foreach m,$(MODEL),--model '$(m)') $(if $(STIMULI),--stimuli "$$STIMULI")
questions := $(if $(QUESTIONS),--questions "$$QUESTIONS")

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help install run extract ask intervene trace analyze test test-slow test-all lint bench calibrate

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "  make %-9s %s\n", $$1, $$2}'
	@echo '  Settings: STUDY=name-or-file MODEL="a b" STIMULI=file QUESTIONS=file WAREHOUSE=folder'

install: $(VENV)/.base ## Set up .venv with the numgeom command, as the other targets do when needed

run: $(VENV)/.base ## Store all that a study describes, and analyse it
	@$(BIN)/numgeom run $(inputs) $(questions)

extract: $(VENV)/.base ## Store the hidden states of a study's numbers
	@$(BIN)/numgeom extract $(inputs)

ask: $(VENV)/.base ## Store what the models answer to a study's questions
	@$(BIN)/numgeom ask $(inputs) $(questions)

intervene: $(VENV)/.base ## Store the answers, and how edits of the hidden states change them
	@$(BIN)/numgeom intervene $(inputs) $(questions)

trace: $(VENV)/.base ## Store the answers, and how swaps of tokens, heads and MLPs change them
	@$(BIN)/numgeom trace $(inputs) $(questions)

analyze: $(VENV)/.base ## Write the metric tables, the figures and the report
	@$(BIN)/numgeom analyze $(study) $(if $(STUDY)$(STIMULI)$(QUESTIONS)$(WAREHOUSE)$(filter run extract ask intervene trace,$(MAKECMDGOALS)),$(warehouse))

test: $(VENV)/.dev ## Run the tests
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.dev ## Run the slow tests: more models, the manual, the wheel
	$(PYTEST) -m slow

test-all: test test-slow ## Run both

lint: $(VENV)/.dev ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

bench: $(VENV)/.bench ## Measure speed and memory (BENCH= picks some of the benchmarks)
	$(BIN)/python -m benchmarks $(BENCH)

calibrate: $(VENV)/.dev ## Measure how often verdicts are wrong, on planted data (PART= picks some)
	$(BIN)/python -m tests.calibration $(PART)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "numgeom needs Python 3.11 to 3.14, as the pinned torch has no wheel for a later one. Name one, as in: make PYTHON=python3.13")'
	@$(PYTHON) -c 'import platform, sys; sys.exit((platform.system(), platform.machine()) == ("Darwin", "x86_64") and "The pinned torch has no wheel for Intel Macs. On Apple silicon, name an arm64 Python with PYTHON=; otherwise use Linux, as in a container.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing numgeom in $(VENV); the first time takes a few minutes."
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	@touch $@ $(VENV)/.base
