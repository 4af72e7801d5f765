PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs install

demo: install
	$(BIN)/cocycle train universe:h_hi__d_hi__pl_hi:graphs=150 --model nsp --runs 3 --epochs 60

# These check kernels and workers against the number of threads, so they must have more than one.
# Idle threads sleep, since two such processes may share two cores.
THREADED := tests/ops tests/workers

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 $(addprefix --ignore=,$(THREADED))
	OMP_WAIT_POLICY=passive $(BIN)/pytest -q -n 2 $(THREADED)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# mkdocstrings formats signatures with the ruff on PATH.
docs: install
	PATH="$(abspath $(BIN)):$$PATH" mkdocs build --strict

install: $(VENV)/installed

# TopoModelX is only a test oracle, and its own requirements would downgrade NumPy and replace PyG.
$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	$(BIN)/pip install -q --no-deps topomodelx==0.0.1
	touch $@
