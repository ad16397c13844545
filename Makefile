PYTHON ?= python3.11
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

.PHONY: install demo test lint browser stack benchmarks constraints

install: .venv/installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

# Compiled now, or each step process would do it where Python may not write bytecode.
.venv/installed: $(BIN)/uv pyproject.toml constraints.txt
	$(INSTALL) --compile-bytecode --editable '.[hub,onnx,yake]' --group dev
	$(BIN)/python -m compileall -q services shared deploy
	touch $@

demo: install
	$(BIN)/conceptviews demo

# Three processes keep two cores busy while some tests wait for servers.
test: install
	$(MAKE) --jobs 2 lint browser
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --durations 15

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
