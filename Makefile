PYTHON ?= python3
PORT ?= 8000
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install

.PHONY: run dev quick test lint docs bench truth fuzz soak lock

run: $(VENV)/runtime.installed
	$(BIN)/riskmin serve --port $(PORT)

dev: $(VENV)/dev.installed

PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

quick: lint
	$(PYTEST) --quick -rfE

test: $(VENV)/dev.installed
	$(PYTEST)

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/dev.installed
	$(BIN)/python -m docs.reference

# All benchmarks, or some: make bench ONLY=race. One alone may take OPTIONS, as in OPTIONS=--help
ONLY ?= everyday race embeddings cliffs tables honesty guarantees intervals alarms promotions wrong_labels splitting texts understanding serving log scaling startup catalogue models data long_table imports workers deadlines offline cluster many_classes genotypes convolutional dashboard
PEERS_genotypes := adelie
PEERS_tables := autogluon ebm lightgbm
bench: $(VENV)/bench.installed $(foreach name,$(ONLY),$(PEERS_$(name):%=$(VENV)/%/installed))
	$(BIN)/python -m riskmin.solvers.warm_up # or else an idle worker would compile beside a peer
	for name in $(ONLY); do env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.$$name $(OPTIONS) || exit; done

PROBLEMS ?= 20000
truth: $(VENV)/dev.installed
	$(BIN)/python -m tests.support.truth $(PROBLEMS)

SECONDS ?= 600
fuzz: $(VENV)/dev.installed
	for parser in csv jsonl json arff libsvm arrays parquet xlsx; do $(BIN)/python -m tests.support.fuzz $$parser $(SECONDS) || exit; done
	NUMBA_BOUNDSCHECK=1 RISKMIN_CACHE_DIR=$(VENV)/checked-kernels $(BIN)/python -m tests.support.fuzz bundle $(SECONDS)

soak: $(VENV)/dev.installed
	$(BIN)/python -m tests.support.soak 1000 100

# Needs uv. Pins that still fit pyproject.toml are kept.
lock:
	uv pip compile $(LOCK) -o requirements/runtime.txt
	uv pip compile $(LOCK) --extra cluster -c requirements/runtime.txt -o requirements/cluster.txt
	uv pip compile $(LOCK) --group dev -c requirements/cluster.txt -o requirements/dev.txt
	uv pip compile $(LOCK) --group bench -c requirements/dev.txt -o requirements/bench.txt
	for peer in $(PEERS_genotypes) $(PEERS_tables); do uv pip compile $(LOCK_PEER) --group $$peer -o requirements/$$peer.txt || exit; done
	sed -i -E '/^(cuda-|nvidia-|triton=)/d' requirements/autogluon.txt # a build of torch that needs these brings them

LOCK := pyproject.toml --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock"
LOCK_PEER := $(filter-out pyproject.toml --universal,$(LOCK)) --python-platform x86_64-manylinux_2_28 # benchmarks need Linux

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# A peer's own environment. A link to one that exists will do.
$(VENV)/%/installed: requirements/%.txt
	test -L $(@D) || { $(PYTHON) -m venv $(@D) && $(@D)/bin/pip install --quiet --requirement $<; }
	touch $@

$(VENV)/%.installed: requirements/%.txt pyproject.toml | $(BIN)/pip
	$(INSTALL) --quiet --requirement $<
	$(INSTALL) --quiet --no-deps --editable .
	touch $@
