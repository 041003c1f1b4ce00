PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lock platforms

# Build the bundled sample and query it.
demo: .venv/core
	$(BIN)/skillmill build --registry sample
	$(BIN)/skillmill sql "SELECT name, category, license, round(quality_score, 2) AS quality \
	FROM skills ORDER BY quality_score DESC, name LIMIT 5"

# A file's tests stay in one process, since many share a build. The slow files come first.
test: .venv/dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pin what pyproject.toml's ranges resolve to, keeping the pins that still fit. Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
	--extra dev --output-file requirements.lock pyproject.toml

# Check that the pinned core installs from wheels alone on Apple silicon and ARM Linux. Needs uv.
platforms:
	for platform in aarch64-apple-darwin aarch64-manylinux_2_28; do \
	for python in 3.11 3.12 3.13; do \
	MACOSX_DEPLOYMENT_TARGET=15.0 uv pip compile --quiet --only-binary :all: \
	--python-platform $$platform --python-version $$python \
	--constraint requirements.lock pyproject.toml >/dev/null || exit; done; done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint requirements.lock --editable '.[dev]'
	touch $@ .venv/core
