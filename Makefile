PYTHON ?= python3.11
BIN := .venv/bin
INSTALLED := .venv/.installed
NBVAL := --nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg

.PHONY: report test lint lab notebooks reports bench lock

$(INSTALLED): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation -e .
	touch $@

report: $(INSTALLED)
	$(BIN)/statcmp compare --out out/example

# A notebook's cells must run in order in one process, hence loadscope.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadscope $(NBVAL) --doctest-modules tests statcmp notebooks

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: $(INSTALLED)
	$(BIN)/jupyter lab notebooks/compare.ipynb

notebooks: $(INSTALLED)
	$(BIN)/python scripts/refresh_notebooks.py

reports: $(INSTALLED)
	$(BIN)/python scripts/make_reports.py

bench: $(INSTALLED)
	$(BIN)/python benchmarks/nets.py
	$(BIN)/python benchmarks/spss_mlp.py --jobs 2
	$(BIN)/python benchmarks/logistic.py
	$(BIN)/python benchmarks/report.py

# Pins the newest versions that pyproject.toml allows.
lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/python -m pip install --quiet torch==2.13.0 hatchling editables ".[dev]"
	build/lock/bin/python -m pip freeze --exclude statcmp | sed 's/+cpu$$//' > requirements.lock
