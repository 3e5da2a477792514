PYTHON ?= python3
BIN := .venv/bin
ARGS ?=

.PHONY: run demo test lint lock

run: .venv/run.stamp
	@$(BIN)/toolmend serve $(ARGS)

demo: .venv/run.stamp
	@$(BIN)/toolmend demo $(ARGS)

test: .venv/dev.stamp
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. Run it after changing a dependency in pyproject.toml.
lock:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras pyproject.toml -o requirements/run.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev -c requirements/run.txt pyproject.toml -o requirements/dev.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.stamp: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -r $< -e .
	@touch $@
