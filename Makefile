# Every target makes .venv and installs the project into it first, unless gpu-check has no need.
# PYTHON=python3.12 picks the interpreter; CUDA= keeps to the CPU on a machine with a GPU.
# ARGS=... goes to pytest, or to gpu-check.

PYTHON ?= python3
VENV ?= .venv
CUDA ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo cuda12)

BIN := $(VENV)/bin
INSTALL ?= $(BIN)/pip install
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
comma := ,
# The file that records an install of the project with the given extra and, on a GPU, CUDA's.
installed = $(VENV)/installed-$(1)$(if $(CUDA),$(comma)$(CUDA))

.PHONY: demo test test-fast gpu-check lint format install install-dev

# An earlier demo's results are kept: the next goes to runs/demo-2, and so on.
demo: install
	@out=runs/demo; n=1; \
	while [ -e "$$out" ]; do n=$$((n + 1)); out=runs/demo-$$n; done; \
	echo "sarjax demo --out $$out"; \
	$(BIN)/sarjax demo --out "$$out"

test: $(call installed,test)
	$(PYTEST) --doctest-modules tests sarjax $(ARGS)

# Compiled programs are kept, so later runs are quicker.
test-fast: export JAX_COMPILATION_CACHE_DIR ?= $(CURDIR)/.pytest_cache/compiled
test-fast: $(call installed,test)
	$(PYTEST) -m 'not slow' $(ARGS)

# An interpreter that already has sarjax, and CUDA's plugin if there is a GPU, needs no install.
ifneq ($(filter gpu-check,$(MAKECMDGOALS)),)
probe := import sarjax.configs$(if $(CUDA),$(comma) jax_plugins); sarjax.dataset, sarjax.detect, sarjax.train
READY := $(shell for p in $(BIN)/python $(PYTHON); do $$p -P -c '$(probe)' 2>/dev/null && echo $$p && break; done)
endif

gpu-check: $(if $(READY),,install)
	$(or $(READY),$(BIN)/python) tests/gpu_check.py $(ARGS)

lint: $(call installed,dev)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(call installed,dev)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

install: $(call installed,benchmark)

install-dev: $(call installed,dev)

# The extra dev holds test, so it is recorded as both.
$(VENV)/installed-%: setup.cfg pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch '$@' '$(@D)/$(subst -dev,-test,$(@F))'

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	{ echo "sarjax needs Python 3.11 or later: name one, as in 'make PYTHON=python3.12'" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
