# Each target sets up what it needs, in a virtual environment inside this folder.
PYTHON ?= python3

.PHONY: demo test lint bench fuzz

demo: .venv-demo/.ready
	.venv-demo/bin/python docs/examples/demo.py

test: .venv/.dev
	.venv/bin/python -m pytest

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

bench: .venv/.bench
	.venv/bin/python -m tests.benchmarks $(ONLY)

fuzz: .venv/.dev
	FUZZ_SECONDS=180 .venv/bin/python -m pytest tests/test_fuzz.py

.venv-demo/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet --editable .
	touch $@

.venv/.%: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable '.[$*]'
	touch $@
