PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed
SAMPLE := data/sample/labels.json

.PHONY: run ui test lint constraints

run: $(READY) $(SAMPLE)  ## evaluate the synthetic sample's week of nights
	$(BIN)/detslice run --config data/detslice.toml

ui: $(READY) $(SAMPLE)  ## open Dagster on the sample
	$(BIN)/detslice ui --config data/detslice.toml

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

constraints:  ## pin what is installed now
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch==2.13.0 --editable '.[dev,celery,s3]'
	touch $@

$(SAMPLE): data/make_sample.py | $(READY)
	$(BIN)/python data/make_sample.py
