# Every target uses the release profile, so that a clone builds the MLIR bindings once.
CARGO_FLAGS := --release --locked
PYTHON := .venv/bin/python
PIP := $(PYTHON) -m pip --quiet --disable-pip-version-check
# For `bench-gpu`: a Python with Triton and a PyTorch for CUDA, and the flags of benches/gpu.py and benches/amg_gpu.py.
GPU_PYTHON := python3
BENCH_FLAGS :=
AMG_FLAGS := $(filter --smoke,$(BENCH_FLAGS))
PACK := build/pack/tegula.tar.xz
WHEELS := build/wheels
RELEASE = tegula-$(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)-$(shell uname -m)-linux
CARGO := $(shell command -v cargo)
GPU_BIN := $(if $(CARGO),$(or $(TEGULA_BIN),$(or $(CARGO_TARGET_DIR),target)/release),build/unpacked)

.PHONY: build setup dist wheel install demo test bench pack lint lint-python reference
.PHONY: bench-gpu bench-gpu-amg bench-gpu-kernels gpu-binaries

build: setup
	cargo build $(CARGO_FLAGS)

setup:
	@scripts/setup.sh

# A bare Linux has gzip, but may lack xz.
dist: build
	@scripts/setup.sh --wheel
	rm -rf build/dist
	$(PYTHON) scripts/dist.py build/dist/$(RELEASE)
	tar --create --gzip --sort=name --owner=0 --group=0 -f build/dist/partial -C build/dist $(RELEASE)
	mv build/dist/partial build/dist/$(RELEASE).tar.gz

# auditwheel adds the libraries that a Linux may lack, and tags the wheel with the oldest glibc that it runs on.
wheel:
	@scripts/setup.sh --wheel
	rm -rf $(WHEELS) build/unrepaired
	MATURIN_PEP517_ARGS="--compression-method stored" \
		$(PIP) wheel --no-build-isolation --no-deps --wheel-dir build/unrepaired .
	PATH="$$PWD/.venv/bin:$$PATH" auditwheel repair --wheel-dir $(WHEELS) build/unrepaired/*.whl
	rm -rf build/unrepaired

install: wheel
	$(PIP) install --force-reinstall --no-deps $(WHEELS)/*.whl

demo: build
	$(PYTHON) examples/demo.py

test: build lint-python install
	@scripts/setup.sh --test
	echo tegula._native.__all__ | $(PYTHON) -m mypy.stubtest tegula._native --allowlist /dev/stdin
	cargo test $(CARGO_FLAGS) --workspace
	$(PYTHON) -m pytest --quiet test/python
	$(PYTHON) -m pytest --quiet test/kernels
	$(PYTHON) -m pytest --quiet test/kernels --on python:interp

bench: build install
	@scripts/setup.sh --bench
	PYTHONPATH=examples $(PYTHON) benches/kernels.py
	$(PYTHON) benches/variations.py
	$(PYTHON) benches/matmul.py
	PYTHONPATH=examples $(PYTHON) benches/egraph.py
	PYTHONPATH=examples $(PYTHON) benches/graphs.py
	$(PYTHON) benches/opt.py
	cargo build $(CARGO_FLAGS) --example bench-service
	PYTHONPATH=examples $(PYTHON) benches/compile.py
	$(PYTHON) benches/python.py
	$(PYTHON) benches/models.py
	$(PYTHON) benches/stem.py
	$(PYTHON) benches/stem_files.py
	$(PYTHON) benches/amg.py
	$(PYTHON) benches/amg_fipy.py

# One after the other, and the second even if the first fails.
bench-gpu:
	@$(MAKE) --no-print-directory --keep-going --jobs=1 bench-gpu-kernels bench-gpu-amg

bench-gpu-kernels: gpu-binaries
	TEGULA_BIN=$(GPU_BIN) PYTHONPATH=examples:$$PYTHONPATH $(GPU_PYTHON) benches/gpu.py $(BENCH_FLAGS)

# Nothing is installed into that Python: its package is links to the checkout's files and to the native module.
bench-gpu-amg: gpu-binaries
	rm -rf build/linked
	mkdir -p build/linked/tegula
	ln -sr python/tegula/* build/linked/tegula
	ln -sfr $(GPU_BIN)/libtegula_python.so build/linked/tegula/_native.abi3.so
	TEGULA_BACKEND=$(GPU_BIN)/tegula-backend PYTHONPATH=build/linked:$$PYTHONPATH \
		$(GPU_PYTHON) benches/amg_gpu.py $(AMG_FLAGS)

# A machine without Rust runs the binaries that `make pack` made on another.
gpu-binaries: $(if $(CARGO),build)
ifeq ($(CARGO),)
	@test -f $(PACK) || { echo "there is neither cargo nor $(PACK); run \`make pack\` where there is Rust" >&2; exit 1; }
	rm -rf build/unpacked
	$(GPU_PYTHON) -m tarfile --extract $(PACK) $(GPU_BIN)
endif

pack: build
	scripts/pack.sh $(PACK)

reference:
	cargo run $(CARGO_FLAGS) -p tegula --no-default-features --bin tegula-opt -- --write-reference docs/reference

lint: lint-python
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --workspace --all-targets -- --deny warnings

lint-python:
	@scripts/setup.sh --wheel
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	git ls-files -z '*.py' ':!test/' | xargs -0 -r .venv/bin/mypy
