# make extract analyze [STUDY=name-or-file] [MODEL="a b"] [STIMULI=file] [WAREHOUSE=folder]

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

# Paths reach the shell through the environment, so that spaces and quotes in them stay text.
export STUDY STIMULI WAREHOUSE
study := $(if $(STUDY),"$$STUDY")
# Both targets must agree on the folder, and numgeom alone knows how a study names it.
warehouse := --warehouse $(if $(WAREHOUSE),"$$WAREHOUSE","$$($(BIN)/python -m numgeom.pipeline.cli.folder "$$STUDY" "$$STIMULI")")

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help extract analyze test test-all lint bench

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "  make %-9s %s\n", $$1, $$2}'
	@echo '  Settings: STUDY=name-or-file MODEL="a b" STIMULI=file WAREHOUSE=folder'

extract: $(VENV)/.base ## Store the hidden states of a study's numbers
	@$(BIN)/numgeom extract $(study) $(warehouse) $(foreach m,$(MODEL),--model '$(m)') $(if $(STIMULI),--stimuli "$$STIMULI")

analyze: $(VENV)/.base ## Write the metric tables, the figures and the report
	@$(BIN)/numgeom analyze $(study) $(if $(STUDY)$(STIMULI)$(WAREHOUSE)$(filter extract,$(MAKECMDGOALS)),$(warehouse))

test: $(VENV)/.dev ## Run the tests
	$(BIN)/pytest -m "not slow"

test-all: $(VENV)/.dev ## Run the slow tests too: more models, the manual, the wheel
	$(BIN)/pytest

lint: $(VENV)/.dev ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

bench: $(VENV)/.bench ## Measure speed and memory (BENCH= picks some of the benchmarks)
	$(BIN)/python -m benchmarks $(BENCH)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "numgeom needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing numgeom in $(VENV); the first time takes a few minutes."
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	@touch $@ $(VENV)/.base
