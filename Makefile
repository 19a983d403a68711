# Every target uses the release profile, so that a clone builds the MLIR bindings once.
CARGO_FLAGS := --release --locked
PYTHON := .venv/bin/python

.PHONY: build setup demo test bench lint reference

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
	$(PYTHON) benches/opt.py

reference:
	cargo run $(CARGO_FLAGS) -p tegula --no-default-features --bin tegula-opt -- --write-reference docs/reference

lint: setup
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --workspace --all-targets -- --deny warnings
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	git ls-files -z '*.py' ':!test/' | xargs -0 -r .venv/bin/mypy
