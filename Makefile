PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
# DVC runs each stage with the first `python` on the PATH.
export PATH := $(BIN):$(PATH)

# `torch==X` also accepts X+cpu from a local wheel folder. With a GPU, insist on the CUDA build.
CUDA_TORCH := $(if $(shell nvidia-smi -L 2>/dev/null | grep '^GPU'),$(shell sed -n 's/^torch==/torch===/p' constraints.txt))

PYTEST := "$(BIN)/pytest" --numprocesses 2 --dist worksteal

.PHONY: repro test test-slow lint bench install

# `check` explains mistakes that DVC would trip over first. `results` prints the table even when
# the report was cached.
repro: install
	"$(BIN)/unspan" check
	"$(BIN)/dvc" repro
	@"$(BIN)/unspan" results

test: install
	$(PYTEST) -m "not slow"

# It needs Chromium and llama.cpp on the PATH.
test-slow: install
	"$(BIN)/pip" install --quiet --constraint constraints.txt --editable ".[general]" $(CUDA_TORCH)
	$(PYTEST) -m slow

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

bench: install
	"$(BIN)/pip" install --quiet --no-deps --upgrade --target benchmarks/out/baselines --requirement benchmarks/requirements.txt
	"$(BIN)/python" -m benchmarks.compare

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --constraint constraints.txt --editable ".[dev]" $(CUDA_TORCH)
	touch $@
