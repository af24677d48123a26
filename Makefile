PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: run test lint bench truth fuzz soak lock

run: .venv/runtime.installed
	$(BIN)/riskmin serve --port $(PORT)

test: .venv/dev.installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# All benchmarks, or some: make bench ONLY=race
ONLY ?= race serving scaling startup catalogue models data workers deadlines
bench: .venv/bench.installed
	for name in $(ONLY); do env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.$$name || exit; done

PROBLEMS ?= 20000
truth: .venv/dev.installed
	$(BIN)/python -m tests.support.truth $(PROBLEMS)

SECONDS ?= 600
fuzz: .venv/dev.installed
	for parser in csv jsonl libsvm arrays parquet xlsx; do $(BIN)/python -m tests.support.fuzz $$parser $(SECONDS) || exit; done

soak: .venv/dev.installed
	$(BIN)/python -m tests.support.soak 1000 100

# Needs uv. Pins that still fit pyproject.toml are kept.
lock:
	uv pip compile $(LOCK) -o requirements/runtime.txt
	uv pip compile $(LOCK) --group dev -c requirements/runtime.txt -o requirements/dev.txt
	uv pip compile $(LOCK) --group bench -c requirements/dev.txt -o requirements/bench.txt

LOCK := pyproject.toml --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock"

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements/%.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement $<
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
