PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo bytecode test test-slow lint bench campaign tables frameworks

# A counterexample, which is status 1; a proof for every length; and a circuit.
demo: $(VENV)/.installed
	$(BIN)/attnproof check examples/first.py --spec majority --size all; test $$? = 1
	$(BIN)/attnproof prove examples/dyck1.py
	$(BIN)/attnproof simulate examples/determinant.slp

# The tests start thousands of processes. Where Python may not save bytecode, each would compile it.
bytecode: $(VENV)/.installed
	$(BIN)/python -m compileall -q models verify proofs campaign

test: $(VENV)/.dev bytecode
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 -m 'not slow'

test-slow: $(VENV)/.dev bytecode
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 -m slow

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the figures in docs/benchmarks.md. ONLY="circuits parity" picks some.
bench: $(VENV)/.dev $(VENV)/.frameworks
	$(BIN)/python benchmarks/run.py $(ONLY)

# Rewrites the counts in docs/soundness.md.
campaign: $(VENV)/.installed
	$(BIN)/python -m campaign --cases 10000 --seed 0 --jobs 2 --write docs/soundness.md

# Rewrites each paper's table of statements and verdicts, and the list of trusted files.
tables: $(VENV)/.installed
	$(BIN)/python docs/catalogue_tables.py
	$(BIN)/python -m campaign.trusted docs/trusted.md

# PyTorch, Tracr and boofun. The tests that compare with them skip when they are absent.
frameworks: $(VENV)/.frameworks

$(VENV)/.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.dev $(VENV)/.frameworks: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
