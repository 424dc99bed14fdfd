PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed
LOWEST := .venv/lowest
SAMPLE := data/sample/labels.json

.PHONY: run ui test test-lowest lint constraints

run: $(READY) $(SAMPLE)  ## evaluate the synthetic sample's week of nights
	$(BIN)/detslice run --config data/detslice.toml

ui: $(READY) $(SAMPLE)  ## open the viewer and Dagster on the sample
	$(BIN)/detslice ui --config data/detslice.toml

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile

test-lowest:  ## test with each direct dependency at its lower bound, and current test tools
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --extra celery --extra s3 \
		pyproject.toml --output-file $(LOWEST)/pins.txt
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/pins.txt --editable '.[dev,celery,s3]'
	$(LOWEST)/bin/pytest -q -n 2 --dist loadfile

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
