PYTHON ?= python$(shell cat .python-version)
EXTRAS ?= test
STAMP := .venv/installed-$(EXTRAS)

.PHONY: setup demo test test-web test-android lint fuzz

setup: $(STAMP)

$(STAMP): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "roomsense needs Python 3.14")'
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	@# record3d is built from source, and lacks an #include that GCC 16 needs.
	CXXFLAGS="$(CXXFLAGS) -include string" .venv/bin/pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@

demo: setup
	.venv/bin/roomsense demo

test: setup
	.venv/bin/pytest

# Needs Node.js 26, and chromium.
test-web: setup
	tests/web/check

# Needs JDK 25, micromamba and npm, but no Android SDK.
test-android: setup
	client_android/check

# These two need EXTRAS=ci.
lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

fuzz: setup
	tests/fuzz/run $(FUZZ_SECONDS)
