PYTHON ?= $(shell command -v python$(file <.python-version) || echo python3)
WORKERS ?= auto
PIP = .venv/bin/python -m pip install --quiet --no-compile --disable-pip-version-check
UV = .venv/bin/uv --quiet
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# Libraries are compiled as they are first imported. Without that cache, every process of a test starts slowly.
unexport PYTHONDONTWRITEBYTECODE

# What can differ on the cart: its commands' imports, pixel arithmetic, file formats, sockets and engine files.
CART_TESTS = tests/test_layers.py tests/test_denoiser.py tests/test_compounding.py \
	tests/files/test_readers.py tests/files/test_profile.py tests/files/test_metadata.py \
	tests/bridge/test_wire.py tests/bridge/test_edge_run.py \
	tests/cart/test_recordings.py tests/cart/test_viewer.py tests/cart/test_doctor.py \
	tests/gpu/test_engine_files.py tests/gpu/test_plan.py tests/audit/test_measures.py tests/truth/test_command.py

.PHONY: demo test lint types suite lint-page test-cart

demo: .venv/.runtime
	.venv/bin/edge-run --engine shipped-fast --demo --seconds 5

test: lint types suite

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .

types: .venv/.dev
	.venv/bin/mypy

suite: .venv/.dev
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses $(WORKERS) --dist worksteal --durations 10

# The viewer's JavaScript. It needs Node.js 26.
lint-page: node_modules/.package-lock.json
	npm run --silent lint

# As JetPack 6 runs it: Python 3.10, NumPy 1.x and no torch.
test-cart: .venv-cart/.installed
	OMP_NUM_THREADS=1 .venv-cart/bin/pytest -p no:cacheprovider $(CART_TESTS)

node_modules/.package-lock.json: package-lock.json
	npm ci --silent --no-audit --no-fund

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | .venv/bin/python
	$(PIP) -e .
	touch $@

.venv/bin/uv: | .venv/bin/python
	$(PIP) uv

.venv/.dev: pyproject.toml | .venv/bin/uv
	$(UV) pip install --python .venv -e ".[dev]"
	touch $@ .venv/.runtime

.venv-cart/.installed: pyproject.toml | .venv/bin/uv
	python3.10 -m venv --without-pip .venv-cart
	$(UV) pip install --python .venv-cart "numpy<2" -e ".[test]"
	touch $@
