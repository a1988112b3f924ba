PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo studio test lint docs gallery

demo: $(VENV)/.installed
	mkdir -p output
	$(BIN)/prodsys render fern -o output/fern.png --seed 1
	$(BIN)/prodsys render plant -o output/plant.png --seed 1
	$(BIN)/python examples/evolved_tree.py
	$(BIN)/prodsys learn xcs mux11 -o output/mux11.rules --seed 1
	$(BIN)/prodsys render output/mux11.rules -o output/mux11.png --seed 1
	@echo "The pictures and rules are in $(CURDIR)/output"

studio: $(VENV)/.installed-studio
	$(BIN)/prodsys studio

test: $(VENV)/.installed-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/python docs/generate.py
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/docs
	cp build/docs/README.html build/docs/index.html
	@echo "Open $(CURDIR)/build/docs/index.html"

gallery: $(VENV)/.installed-dev
	$(BIN)/python gallery/build.py
	$(BIN)/jupyter-execute --inplace docs/tour.ipynb

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "prodsys needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
