# Every target uses the release profile, so that a clone builds the MLIR bindings once.
CARGO_FLAGS := --release --locked
PYTHON := .venv/bin/python
# For `bench-gpu`: a Python with Triton and a PyTorch for CUDA, and the flags of benches/gpu.py.
GPU_PYTHON := python3
BENCH_FLAGS :=
PACK := build/pack/tegula.tar.xz
CARGO := $(shell command -v cargo)

.PHONY: build setup demo test bench bench-gpu pack lint reference

build: setup
	cargo build $(CARGO_FLAGS)

setup:
	@scripts/setup.sh

demo: build
	$(PYTHON) examples/demo.py

test: build
	@scripts/setup.sh --test
	cargo test $(CARGO_FLAGS) --workspace
	$(PYTHON) -m pytest --quiet test/kernels

bench: build
	@scripts/setup.sh --bench
	PYTHONPATH=examples $(PYTHON) benches/kernels.py
	PYTHONPATH=examples $(PYTHON) benches/egraph.py
	PYTHONPATH=examples $(PYTHON) benches/graphs.py
	$(PYTHON) benches/opt.py
	cargo build $(CARGO_FLAGS) --example bench-service
	PYTHONPATH=examples $(PYTHON) benches/compile.py

# A machine without Rust runs the binaries that `make pack` made on another.
bench-gpu: $(if $(CARGO),build)
ifeq ($(CARGO),)
	@test -f $(PACK) || { echo "there is neither cargo nor $(PACK); run \`make pack\` where there is Rust" >&2; exit 1; }
	rm -rf build/unpacked
	$(GPU_PYTHON) -m tarfile --extract $(PACK) build/unpacked
endif
	$(if $(CARGO),,TEGULA_BIN=build/unpacked) PYTHONPATH=examples:$$PYTHONPATH $(GPU_PYTHON) benches/gpu.py $(BENCH_FLAGS)

pack: build
	scripts/pack.sh $(PACK)

reference:
	cargo run $(CARGO_FLAGS) -p tegula --no-default-features --bin tegula-opt -- --write-reference docs/reference

lint: setup
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --workspace --all-targets -- --deny warnings
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	git ls-files -z '*.py' ':!test/' | xargs -0 -r .venv/bin/mypy
