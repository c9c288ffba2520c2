PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint format benchmarks clean

demo: $(VENV)/.built
	$(BIN)/splitwood fit examples/penguins.csv --target species

test: $(VENV)/.built $(VENV)/.group-test
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(VENV)/.built $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror core/*/*.cpp core/*/*.hpp

format: $(VENV)/.group-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i core/*/*.cpp core/*/*.hpp

benchmarks: $(VENV)/.built $(VENV)/.group-benchmark
	$(BIN)/python -m benchmarks

clean:
	rm -rf $(VENV) build dist

# Dependency groups need pip 25.1.
$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1"
	touch $@

# Python files are used in place; a change to the core builds it again.
$(VENV)/.built: $(VENV)/.created pyproject.toml CMakeLists.txt $(wildcard core/*/*)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.group-%: $(VENV)/.created pyproject.toml
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
