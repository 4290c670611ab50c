# Where torch has no build for your Python, leave rl out: make test EXTRAS=dev,files,dask,pgmpy
PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev,files,dask,pgmpy,rl
BIN := $(VENV)/bin

.PHONY: demo test docs

demo: $(VENV)/.base
	$(BIN)/python examples/demo_data.py output/demo
	$(BIN)/mdss discover output/demo/data.csv --domain site --out output/demo
	$(BIN)/mdss compare output/demo/data.csv --domain site --truth output/demo/truth.csv --methods mdss ges

test: $(VENV)/.with-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy mdss_plugin adapters
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

docs: $(VENV)/.with-$(EXTRAS)
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: setup.cfg constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	touch $@

# pip would compile on one core, and the packages' own tests as well. A file that does not compile does no harm.
$(VENV)/.with-$(EXTRAS): setup.cfg constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -c constraints.txt -e '.[$(EXTRAS)]'
	-$(BIN)/python -m compileall -qq -j 0 -x '/tests?/' $(VENV)/lib mdss_plugin adapters
	touch $@ $(VENV)/.base
