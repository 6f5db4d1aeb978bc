PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-quick install-test lowest-test cluster-test gpu-test lerobot-test caption-test bench lint docs constraints

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev,cluster,view]'
	$(BIN)/python -m compileall -q gamerec_platform
	touch $@

demo: setup
	$(BIN)/gamerec demo

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-quick: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile -m 'not (slow or cluster or gpu or lerobot or captioner or installs)'

install-test: setup
	tests/install.sh highest
	$(BIN)/pytest -m installs tests/catalog

lowest-test: setup
	tests/install.sh lowest-direct

cluster-test: setup
	$(BIN)/pytest -m cluster tests/cluster

gpu-test: setup
	$(BIN)/pytest -m '' tests/gpu

lerobot-test: setup
	$(BIN)/pytest -m lerobot tests/outputs/export

caption-test: setup
	$(BIN)/pytest -m captioner tests/home

bench: setup
	$(BIN)/python -m tests.benchmarks.speed $(ROWS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m gamerec_platform.catalog > docs/catalog.md
	$(BIN)/python -m tests.steps.audit.findings_page > docs/findings.md

constraints: setup
	echo uv | $(BIN)/uv pip compile pyproject.toml - --extra dev --extra cluster --extra view --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt
