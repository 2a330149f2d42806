# Every target sets up what it needs inside .venv. Only Python 3.11+, Rust and make are assumed.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo test lint bench bench-peers regret dist develop clean

demo: develop
	$(BIN)/eluder demo

# Two workers each take whole files, whose tests share fixtures. NumPy's own threads would only
# compete with them, and pytest-benchmark, if it is installed, warns about workers.
test: develop $(VENV)/.group-test
	cargo test --locked -p eluder-core
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -p no:benchmark

lint: develop $(VENV)/.group-lint
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest eluder._native

# These variables pin OpenBLAS to an older kernel, which would slow the baselines.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/pytest -q --benchmark-quiet

bench: develop $(VENV)/.group-bench
	$(BENCH) benches --ignore benches/test_peers.py --ignore-glob "benches/test_regret*" $(ARGS)

bench-peers: develop $(VENV)/.group-peers
	$(BENCH) benches/test_peers.py $(ARGS)

regret: develop $(VENV)/.group-bench
	BENCH_THREADS=1024 $(BENCH) benches/test_regret*.py $(ARGS)

dist: $(VENV)/.ready
	$(BIN)/maturin build --release --out dist
	$(BIN)/maturin sdist --out dist

develop: $(VENV)/.ready
	VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --extras demo,cli --quiet

$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1" "maturin>=1.9.4,<2"
	touch $@

$(VENV)/.group-%: $(VENV)/.ready
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

clean:
	rm -rf $(VENV) target dist python/eluder/_native*.so
