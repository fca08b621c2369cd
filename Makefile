# Every target makes .venv and installs the project into it first.
# PYTHON=python3.12 picks the interpreter; CUDA= keeps to the CPU on a machine with a GPU.

PYTHON ?= python3
VENV ?= .venv
CUDA ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo cuda12)

BIN := $(VENV)/bin
comma := ,
# The file that records an install of the project with the given extra and, on a GPU, CUDA's.
installed = $(VENV)/installed-$(1)$(if $(CUDA),$(comma)$(CUDA))

.PHONY: demo test lint format install

# An earlier demo's results are kept: the next goes to runs/demo-2, and so on.
demo: install
	@out=runs/demo; n=1; \
	while [ -e "$$out" ]; do n=$$((n + 1)); out=runs/demo-$$n; done; \
	echo "sarjax demo --out $$out"; \
	$(BIN)/sarjax demo --out "$$out"

test: $(call installed,test)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(call installed,dev)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(call installed,dev)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

install: $(call installed,benchmark)

# The extra dev holds test, so it is recorded as both.
$(VENV)/installed-%: setup.cfg pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[$*]'
	@touch '$@' '$(@D)/$(subst -dev,-test,$(@F))'

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	{ echo "sarjax needs Python 3.11 or later: name one, as in 'make PYTHON=python3.12'" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
