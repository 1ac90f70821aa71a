# The everyday commands. Each one first installs and builds whatever it needs.
#
#   make run             a small transformer at several sizes
#   make run MODEL=path  your own model; ARGS="--dim batch=4" goes to `frit run`
#   make test            the C++ and Python tests; ARGS goes to pytest
#   make test-full       also the slow ones: real models, the wheel, other programs, a browser,
#                        AArch64, the sanitizers and gpu-rehearsal
#   make provider        the execution provider for ONNX Runtime; it needs micromamba
#   make test-provider   the provider's quick tests
#   make test-pytorch    the tests of torch.compile and torch.export; it needs micromamba
#   make test-sanitized  the C++ tests under AddressSanitizer, UBSan and ThreadSanitizer
#   make wheel           manylinux wheels in dist/; it needs micromamba, as test-full does
#   make gpu-check       a bundle in build/gpu-check that checks and times Frit on another
#                        machine's GPU; it needs micromamba too
#   make gpu-rehearsal   runs every part of that bundle on the emulated driver, at tiny sizes
#   make install         the library, its headers and the command, under PREFIX
#   make fuzz            the readers of ONNX, .npy and .npz files, each for FUZZ_SECONDS
#   make lint            formatting, clang-tidy, ruff, mypy and the include rules
#   make format          reformats the sources
#   make operators       rewrites docs/operators.md from the registry
#   make bench           Frit against ONNX Runtime and OpenVINO; ARGS picks groups or cases, and
#                        ARGS=--help lists them and the options
#   make bench BENCH=wide           about a hundred architectures, and the kernels that lose most;
#                                   it needs micromamba
#   make bench BENCH=classical      tree ensembles against ONNX Runtime
#   make bench BENCH=provider       the execution provider against frit.load
#   make bench BENCH=control_flow   guarded calls and loops against ONNX Runtime
#   make bench BENCH=calls          direct calls against NumPy, PyTorch and memcpy
#   make bench BENCH=scaling        how loading grows with the number of nodes
#   make bench BENCH=pytorch        torch.compile with Frit against eager PyTorch and Inductor; it
#                                   needs micromamba
#   make bench BENCH=gpu            Frit against PyTorch on this machine's GPU
#   make zoo             real models against ONNX Runtime; ARGS picks them by name

PYTHON ?= python3
PREFIX ?= /usr/local
BENCH ?= speed
FUZZ_SECONDS ?= 1200
FUZZERS ?= onnx_reader npy_reader npz_reader
CLANG ?= clang-22
CLANG_FORMAT ?= clang-format-22
CLANG_TIDY ?= clang-tidy-22

BIN := .venv/bin
# The tests find the emulated CUDA driver before any real one.
EMULATED := LD_LIBRARY_PATH="$(CURDIR)/build/cuda-emulator$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"
CTEST := $(EMULATED) ctest --output-on-failure --no-tests=error --parallel $$(nproc)
PYTEST := $(EMULATED) $(BIN)/pytest --numprocesses=auto --dist=worksteal
PYTHON_WITH_FRIT := PYTHONPATH=build/python $(BIN)/python
PYTHON_WITH_BENCH := PYTHONPATH=build/python:bench $(BIN)/python
CXX_FILES = $(shell find cli examples include provider python src tests tools -name '*.cpp' -o -name '*.[ch]')

# Lets checkouts at different paths share their objects.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
# ONNX Runtime reads this when it is imported.
export ORT_DISABLE_TELEMETRY := 1

.PHONY: build run test test-full test-sanitized fuzz lint format operators bench zoo clean
.PHONY: test-pytorch
.PHONY: provider test-provider wheel gpu-check gpu-rehearsal install packages lint-packages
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

provider: build/.configured-provider
	cmake --build build

wheel: .venv/.installed
	$(BIN)/python tools/wheels.py dist

gpu-check: .venv/.installed
	rm -rf build/abi3 build/gpu-check
	$(BIN)/python tools/wheels.py build/abi3 --only python3.12
	$(BIN)/python tools/gpu_check/bundle.py build/abi3/*.whl build/gpu-check

gpu-rehearsal: gpu-check build/.configured build/rehearsal/.installed
	cmake --build build --target cuda_emulator
	$(EMULATED) build/rehearsal/bin/python build/gpu-check/check.py build/rehearsal/results \
	  $(or $(PARTS),all) --rehearse

install: build/.configured
	cmake --build build
	cmake --install build --strip --prefix "$(PREFIX)"

test: build
	$(CTEST) --test-dir build
	$(PYTEST) -m "not full and not provider" $(ARGS)

test-provider: provider
	$(PYTEST) -m "provider and not full" $(ARGS)

test-pytorch: build/.configured build/pytorch/.installed
	cmake --build build --target frit_python cuda_emulator
	$(EMULATED) build/pytorch/bin/pytest --numprocesses=auto --dist=worksteal tests/python/pytorch $(ARGS)

test-full: wheel test test-provider test-pytorch test-sanitized gpu-rehearsal
test-full: build/neighbours/.installed build/triton/.installed .venv/.installed-classical
test-full: .venv/.installed-peers build/libraries/.installed
	@tools/install_packages.sh full-tests
	$(BIN)/python tools/conda_environments.py torch build/conda-torch
	build/tests/frit_tests --gtest_filter='Emulated.*'
	$(PYTEST) -m full

# ThreadSanitizer would otherwise refuse to start threads in the child of a fork.
test-sanitized: build/address/.configured build/thread/.configured
	cmake --build build/address --target frit_tests
	$(CTEST) --test-dir build/address --exclude-regex '^C\.|_NOT_BUILT'
	cmake --build build/thread --target frit_tests
	TSAN_OPTIONS=die_after_fork=0 $(CTEST) --test-dir build/thread \
	  --tests-regex '^(Concurrency|ThreadPool|Stream)\.'

# What they learn stays in build/fuzz for the next time, and so does any input that fails.
fuzz: build/address/.configured .venv/.installed
	cmake --build build/address --target $(FUZZERS:%=frit_fuzz_%)
	$(BIN)/python tests/fuzz/seeds.py build/fuzz
	printf '%s\n' $(FUZZERS) | xargs --max-procs=2 -I NAME \
	  env build/address/tests/frit_fuzz_NAME build/fuzz/NAME -artifact_prefix=build/fuzz/NAME- \
	  -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=60 -rss_limit_mb=8192 -verbosity=0 \
	  -print_funcs=0 -print_final_stats=1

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

ifeq ($(BENCH),gpu)
bench: PYTHON_WITH_BENCH := PYTHONPATH=build/python:bench build/gpu-bench/bin/python
bench: build/gpu-bench/.installed
endif
ifeq ($(BENCH),pytorch)
bench: PYTHON_WITH_BENCH := PYTHONPATH=build/python:bench build/pytorch/bin/python
bench: build/pytorch/.installed
endif
bench: $(if $(filter wide,$(BENCH)),build/wide/.installed)
bench: $(if $(filter provider,$(BENCH)),provider)
bench: $(if $(filter classical,$(BENCH)),.venv/.installed-classical)
bench: build/.configured $(if $(filter speed wide,$(BENCH)),.venv/.installed-peers)
	cmake --build build --target frit_python frit_cli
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

.venv/.installed-classical: bench/classical/requirements.txt .venv/.installed
	$(BIN)/python -m pip install --quiet --constraint requirements-dev.txt --requirement $<
	@touch $@

build/neighbours/.installed: tests/python/models/neighbours/requirements.txt | packages
build/triton/.installed: tests/python/emulator/triton_kernels/requirements.txt | packages
build/gpu-bench/.installed: bench/gpu/requirements.txt | packages
build/neighbours/.installed build/triton/.installed build/gpu-bench/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $^
	@touch $@

# Each of these environments adds PyPI's packages to the conda environment CONDA.
OVER_CONDA := rehearsal wide pytorch libraries
CONDA = $(notdir $(@D))
build/rehearsal/.installed: bench/gpu/requirements.txt
build/wide/.installed: bench/wide/requirements.txt
build/pytorch/.installed: bench/pytorch/requirements.txt
build/libraries/.installed: tests/python/models/libraries/requirements.txt
build/libraries/.installed: CONDA := pytorch
$(OVER_CONDA:%=build/%/.installed): cmake/conda-packages.txt | .venv/.installed
	mkdir -p build
	$(BIN)/python tools/conda_environments.py $(CONDA) build/conda-$(CONDA)
	build/conda-$(CONDA)/bin/python -m venv --clear --system-site-packages $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $(filter %/requirements.txt,$^)
	@touch $@

build/.configured: Makefile .venv/.installed
	cmake -S . -B build -G Ninja -DFRIT_TESTS=ON -DFRIT_PYTHON=ON -DFRIT_WERROR=ON \
	  -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"
	@touch $@

build/.configured-provider: build/.configured cmake/conda-packages.txt
	$(BIN)/python tools/conda_environments.py onnxruntime build/conda-onnxruntime
	cmake -S . -B build \
	  -DONNXRUNTIME_INCLUDE_DIR="$(CURDIR)/build/conda-onnxruntime/include/onnxruntime/core/session"
	@touch $@

build/address/.configured: SANITIZE := address,undefined,fuzzer-no-link
build/thread/.configured: SANITIZE := thread
build/address/.configured build/thread/.configured: Makefile
	@tools/install_packages.sh library tests sanitizers
	cmake -S . -B $(@D) -G Ninja -DFRIT_TESTS=ON -DFRIT_SANITIZE=$(SANITIZE) \
	  -DCMAKE_C_COMPILER=$(CLANG) -DCMAKE_CXX_COMPILER=$(subst clang,clang++,$(CLANG))
	@touch $@
