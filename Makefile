PYTHON ?= python3.11
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

.PHONY: install demo test lint browser stack benchmarks constraints

install: .venv/installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: $(BIN)/uv pyproject.toml constraints.txt
	$(INSTALL) --compile-bytecode --editable '.[hub,onnx,yake]' --group dev
	touch $@

demo: install
	$(BIN)/conceptviews demo

test: lint browser
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --durations 15

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Tests use the Chromium on PATH, and otherwise Playwright's own.
browser: install
	@command -v chromium >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release \
	     && apt-get update -qq && apt-get install -y -qq chromium >/dev/null; } \
	|| $(BIN)/playwright install chromium

stack: install
	$(BIN)/python -m deploy.stack

benchmarks: install
	$(INSTALL) --group benchmarks
	for name in $(or $(ONLY),lattice comparison explanation documents extraction services); do \
	    $(BIN)/python -m benchmarks.$$name || exit; done

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --all-extras --group dev \
	    --group benchmarks pyproject.toml --output-file constraints.txt
