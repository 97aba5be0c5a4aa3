PYTHON ?= python$(shell cat .python-version)
BIN := venv/bin

.PHONY: install demo test schema

install: venv/.installed

venv/.installed: requirements.txt
	$(PYTHON) -m venv venv
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.txt
	touch $@

demo: install
	$(BIN)/zonemesh sandbox up stacks/dev

test: install
	$(BIN)/pytest tests

schema: install
	$(BIN)/zonemesh schema > stacks/schema.json
