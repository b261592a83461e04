PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
NBVAL := --nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg
# A notebook's cells must run in order in one process, hence loadscope.
PYTEST := -n 2 --dist loadscope --doctest-modules

.PHONY: report test test-lowest lint docs lab notebooks reports bench lock

$(INSTALLED): requirements.lock pyproject.toml
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --no-deps -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation -e .
	touch $@

report: $(INSTALLED)
	$(BIN)/statcmp compare --out out/example

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest $(PYTEST) $(NBVAL) tests statcmp notebooks

# Without the notebooks, whose stored output belongs to the locked versions.
test-lowest: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip compile --quiet --no-deps --resolution lowest-direct --extra dask pyproject.toml > build/lowest.txt
	$(BIN)/uv pip install --quiet --python build/lowest --constraint build/lowest.txt --editable ".[dev]"
	OMP_NUM_THREADS=1 build/lowest/bin/pytest $(PYTEST) tests statcmp

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/check_docstrings.py

# Any warning, such as that of a broken link, is an error.
docs: $(INSTALLED)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site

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
	$(BIN)/python benchmarks/tuned.py
	$(BIN)/python benchmarks/optimism_speed.py
	$(BIN)/python benchmarks/censoring.py speed
	$(BIN)/python benchmarks/imputation.py
	$(BIN)/python benchmarks/reading.py
	$(BIN)/python benchmarks/cache.py
	$(BIN)/python benchmarks/report.py

# Pins what pyproject.toml needs, for every platform; UPGRADE=--upgrade moves the pins up.
lock: $(INSTALLED)
	$(BIN)/uv pip compile --quiet --universal --extra dev $(UPGRADE) \
		--no-header --no-annotate --output-file requirements.lock pyproject.toml
