PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest test-avalanche lint docs site bench

demo: .venv/installed
	$(BIN)/slowwave demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The slow tests, of whole experiments and of the browser, are left out.
test-oldest: .venv-oldest/installed
	.venv-oldest/bin/pytest src tests --ignore tests/explorer/browser --ignore tests/test_docs.py \
		--ignore tests/experiments/test_interruptions.py --ignore tests/experiments/patches \
		--ignore tests/report/test_in_a_browser.py --ignore tests/test_site.py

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

site: .venv/installed
	$(BIN)/mkdocs serve

bench: .venv/installed
	$(BIN)/python scripts/write_performance.py $(ONLY)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Every dependency at its lower bound. The oldest PyTorch on PyPI is a CUDA build (about 5 GB).
.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/pip install --quiet uv
	.venv-oldest/bin/uv pip install --quiet --python .venv-oldest --resolution lowest-direct \
		--editable ".[backbones,cluster,excel,explore,lightning,text,tune]"
	.venv-oldest/bin/uv pip install --quiet --python .venv-oldest httpx hypothesis playwright pytest
	touch $@

# Avalanche needs torchvision, and so another build of PyTorch (about 6 GB).
.venv-avalanche/installed: pyproject.toml
	$(PYTHON) -m venv .venv-avalanche
	.venv-avalanche/bin/pip install --quiet torch==2.14.1 torchvision==0.29.1 hypothesis pytest \
		--editable ".[avalanche]"
	touch $@
