PYTHON ?= python$(shell cat .python-version)
BIN := venv/bin

.PHONY: install demo test lint benchmark

install: venv/.installed

venv/.installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv venv
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.txt
	$(BIN)/python -m compileall -q zonemesh components
	touch $@

demo: install
	@$(BIN)/zonemesh sandbox up stacks/dev --no-deploy
	@eval "$$($(BIN)/zonemesh sandbox env)" && pulumi up --yes --skip-preview && python -m zonemesh.cli.tour stacks/dev

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: install
	$(BIN)/python -m benchmarks
