PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-avalanche lint docs bench

demo: .venv/installed
	$(BIN)/slowwave demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-avalanche: .venv-avalanche/installed
	.venv-avalanche/bin/pytest tests/integrations/test_avalanche.py src/slowwave/integrations/avalanche.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python scripts/write_docs.py
	$(BIN)/python -m slowwave.explorer.summary results

bench: .venv/installed
	$(BIN)/python scripts/write_performance.py $(ONLY)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Avalanche needs torchvision, and so another build of PyTorch (about 6 GB).
.venv-avalanche/installed: pyproject.toml
	$(PYTHON) -m venv .venv-avalanche
	.venv-avalanche/bin/pip install --quiet torch==2.14.1 torchvision==0.29.1 hypothesis pytest \
		--editable ".[avalanche]"
	touch $@
