# The everyday commands. Each one first installs and builds whatever it needs.
#
#   make run             a small transformer at several sizes
#   make run MODEL=path  your own model; ARGS="--dim batch=4" goes to `frit run`
#   make test            the C++ and Python tests; ARGS goes to pytest
#   make test-full       also the slow ones, which download models and build the wheel
#   make lint            formatting, clang-tidy, ruff, mypy and the include rules
#   make format          reformats the sources
#   make operators       rewrites docs/operators.md from the registry
#   make bench           Frit against ONNX Runtime and OpenVINO; ARGS picks groups or cases, and
#                        ARGS=--help lists them and the options
#   make bench BENCH=control_flow   guarded calls and loops against ONNX Runtime
#   make bench BENCH=calls          direct calls against NumPy, PyTorch and memcpy
#   make zoo             real models against ONNX Runtime; ARGS picks them by name

PYTHON ?= python3
BENCH ?= speed
CLANG_FORMAT ?= clang-format-22
CLANG_TIDY ?= clang-tidy-22

BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses=auto --dist=worksteal
PYTHON_WITH_FRIT := PYTHONPATH=build/python $(BIN)/python
PYTHON_WITH_BENCH := PYTHONPATH=build/python:bench $(BIN)/python
CXX_FILES = $(shell find cli examples include python src tests tools -name '*.cpp' -o -name '*.[ch]')

# Lets checkouts at different paths share their objects.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1

.PHONY: build run test test-full lint format operators bench zoo clean packages lint-packages
.NOTPARALLEL:

build: build/.configured
	cmake --build build

run: build/.configured
ifdef MODEL
	cmake --build build --target frit_cli
	build/frit run "$(MODEL)" $(ARGS)
else
	cmake --build build --target frit_python
	$(PYTHON_WITH_FRIT) examples/tiny_transformer.py
endif

test: build
	ctest --test-dir build --output-on-failure --no-tests=error --parallel $$(nproc)
	$(PYTEST) -m "not full" $(ARGS)

test-full: test
	@tools/install_packages.sh full-tests
	$(PYTEST) -m full

lint: lint-packages build/.configured
	@$(CLANG_FORMAT) --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python tools/check_includes.py
	cmake --build build --target build.ninja
	$(BIN)/python tools/tidy.py --clang-tidy $(CLANG_TIDY) build

format: lint-packages .venv/.installed
	@$(CLANG_FORMAT) -i $(CXX_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

operators: build/.configured
	cmake --build build --target frit_generated
	cp build/generated/operators.md docs/operators.md

bench: build/.configured $(if $(filter speed,$(BENCH)),.venv/.installed-peers)
	cmake --build build --target frit_python
	$(PYTHON_WITH_BENCH) -m $(BENCH) $(ARGS)

zoo: build/.configured
	cmake --build build --target frit_python
	$(PYTHON_WITH_BENCH) -m zoo $(ARGS)

clean:
	rm -rf build

packages:
	@tools/install_packages.sh library python tests

lint-packages:
	@tools/install_packages.sh library python tests lint

.venv/.installed: requirements-dev.txt | packages
	@echo "Installing the Python packages of $< into .venv"
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement $<
	@touch $@

.venv/.installed-peers: bench/speed/requirements.txt .venv/.installed
	$(BIN)/python -m pip install --quiet --no-deps --requirement $<
	@touch $@

build/.configured: Makefile .venv/.installed
	cmake -S . -B build -G Ninja -DFRIT_TESTS=ON -DFRIT_PYTHON=ON -DFRIT_WERROR=ON \
	  -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"
	@touch $@
