PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
UV := $(BIN)/uv pip

.PHONY: table3 results benchmark test lint install lock

table3: $(INSTALLED)
	$(BIN)/snakemake --cores all reports/table3.csv
	@cat reports/table3.md

# Every table of docs/results.md, from the real data under data/raw.
results: $(INSTALLED)
	for name in $$(sed -n 's/^<!-- \([a-z_]*\): .*/\1/p' docs/results.md | sort -u); do \
		$(BIN)/snakemake --cores all results_page --configfile experiments/$$name.yaml || exit; done

benchmark: .venv-peers/.installed
	.venv-peers/bin/python -m benchmarks.compare $(ARGS)

# Apart from .venv, because a peer needs an old setuptools.
.venv-peers/.installed: envs/requirements.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --allow-existing --python $(BIN)/python .venv-peers
	grep -v '^setuptools==' envs/requirements.txt > .venv-peers/pins.txt
	$(UV) install --python .venv-peers/bin/python --compile-bytecode \
		--constraints .venv-peers/pins.txt --editable '.[peers]'
	touch $@

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(INSTALLED)

$(BIN)/uv:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "$$(grep -o '^uv==[^ ]*' envs/requirements.txt)"

# Compiled once here, because each of a study's many jobs imports torch.
$(INSTALLED): envs/requirements.txt pyproject.toml | $(BIN)/uv
	$(UV) install --python $(BIN)/python --compile-bytecode -r envs/requirements.txt --editable .
	touch $@

lock: | $(BIN)/uv
	$(UV) compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file envs/requirements.txt
