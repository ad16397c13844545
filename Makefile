PYTHON ?= python3.11
BIN := .venv/bin
LOWEST := .cache/lowest
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

.PHONY: install demo test test-science test-lowest test-image lint browser stack benchmarks constraints

install: .venv/installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

# PyTorch is gigabytes, so pip installs it: unlike uv, it uses the wheels that its settings name.
# Compiled now, or each step process would do it where Python may not write bytecode.
.venv/installed: $(BIN)/uv pyproject.toml constraints.txt
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt torch torchvision
	$(INSTALL) --compile-bytecode --editable '.[hub,onnx,yake]' --group dev
	$(BIN)/python -m compileall -q services shared deploy
	touch $@

# The package alone, with no extra and no tool for development.
.venv/package: $(BIN)/uv pyproject.toml constraints.txt
	$(INSTALL) --editable .
	touch $@

demo: .venv/package
	$(BIN)/conceptviews demo

# Three processes keep two cores busy while some tests wait for servers.
test: install
	$(MAKE) --jobs 2 lint browser
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --durations 15

# One thread a process, since the two processes' thread pools would wait for each other's cores.
test-science: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --science --numprocesses 2 --dist worksteal --quiet -r fE

# The quick tests, with each direct dependency at its lower bound and without the frameworks.
test-lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	printf '%s\n' keras tensorflow tf-keras > $(LOWEST)/frameworks.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
	    --editable '.[onnx,yake]' --excludes $(LOWEST)/frameworks.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) \
	    grimp hypothesis openpyxl psutil pytest pytest-timeout pytest-xdist selenium
	OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest --science --quiet -r fE

test-image: ENGINE ?= $(shell docker info >/dev/null 2>&1 && echo docker || echo buildah)
test-image: install
	ENGINE=$(ENGINE) $(BIN)/pytest --capture no tests/deploy/image.py

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Tests use the Chromium on PATH, and otherwise Playwright's own. The report's also use Firefox.
browser: install
	@command -v chromium >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release \
	     && apt-get update -qq && apt-get install -y -qq chromium >/dev/null; } \
	|| $(BIN)/playwright install chromium
	@command -v firefox-esr >/dev/null || command -v firefox >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release \
	     && apt-get update -qq && apt-get install -y -qq firefox-esr >/dev/null; } \
	|| echo "The report's tests need Firefox on PATH." >&2

stack: install
	$(BIN)/python -m deploy.stack

benchmarks: install
	$(INSTALL) --group benchmarks
	for name in $(or $(ONLY),interfaces lattice sparse_tables comparison large_jobs explanation audit slices traits predictions names documents data extraction pytorch heat triggers repair changes services smallest_job coordinator); do \
	    $(BIN)/python -m benchmarks.$$name || exit; done

# For the oldest Python that we support, whichever one runs this.
constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --all-extras --group dev \
	    --group benchmarks --python-version 3.11.0 pyproject.toml --output-file constraints.txt
