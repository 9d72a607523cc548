# Every target builds with libtorch, and installs it first if need be.

export LIBTORCH := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/costate/libtorch-2.11.0

FLAGS := --release --features torch
BUILD := $(or $(CARGO_TARGET_DIR),target)/release
MODELS := $(basename $(notdir $(wildcard plugins/models/examples/*.rs)))

BUF := npx --yes @bufbuild/buf@1.76.0
PIP_INSTALL := pip install --quiet --disable-pip-version-check
TOOLS := target/tools-venv
PEERS := target/venv
NODE_EXAMPLE := clients/examples/node
GRPCURL := $(or $(shell command -v grpcurl),target/grpcurl/bin/grpcurl)
WEED := $(or $(shell command -v weed),target/seaweedfs/bin/weed)

.PHONY: build demo test test-full test-clients test-ray test-report fuzz lint bench bench-act bench-commands bench-data bench-evaluate bench-problems bench-ray accuracy dist gpu-bundle libtorch seaweedfs

# The binary, the examples, and the bundled models as libraries in $(BUILD)/plugins.
build: libtorch
	cargo build $(FLAGS) --bins --examples
	mkdir -p $(BUILD)/plugins
	install $(MODELS:%=$(BUILD)/examples/lib%.so) $(BUILD)/plugins

demo: build
	@scripts/demo.sh $(BUILD)

test: libtorch
	cargo test $(FLAGS)
	@$(MAKE) --no-print-directory test-clients

# The slow tests too.
test-full: libtorch seaweedfs
	cargo test $(FLAGS) -- --include-ignored
	@$(MAKE) --no-print-directory test-clients test-ray test-report
	@$(MAKE) --no-print-directory fuzz SECONDS=60

# The Python package, the examples and the ONNX export, against the real server.
test-clients: build $(TOOLS)/client $(NODE_EXAMPLE)/node_modules $(GRPCURL)
	$(TOOLS)/bin/pytest $(ARGS)

# `costate.ray` on a local cluster of two nodes, with a real S3 server.
test-ray: build seaweedfs $(TOOLS)/ray
	$(TOOLS)/bin/pytest -m ray $(ARGS)

# `costate report` in a browser. Root gets Debian's Chromium if there is none; CHROMIUM names another.
test-report: build $(TOOLS)/client
	@command -v "$${CHROMIUM:-chromium}" > /dev/null || [ "$$(id -u)" != 0 ] || \
		{ apt-get update --quiet && apt-get install --quiet --yes --no-install-recommends chromium; }
	$(TOOLS)/bin/pytest -m browser $(ARGS)

# Each reader of foreign bytes under libFuzzer, for so many seconds.
fuzz: SECONDS ?= 600
fuzz: READERS ?= graph policy csv
fuzz: libtorch
	RUSTC_WRAPPER= RUSTC_WORKSPACE_WRAPPER=$(CURDIR)/fuzz/instrument.sh \
		cargo build $(FLAGS) --package costate --package costate-fuzz --example readers
	fuzz/run.sh $(BUILD)/examples/readers $(dir $(BUILD))fuzz $(SECONDS) $(READERS)

lint: libtorch $(TOOLS)/client
	cargo fmt --all --check
	cargo clippy $(FLAGS) --workspace --all-targets -- --deny warnings
	$(BUF) lint proto
	$(TOOLS)/bin/ruff check
	$(TOOLS)/bin/ruff format --check
	$(TOOLS)/bin/mypy

# One training step, beside its peers.
bench: libtorch $(PEERS)/installed
	@$(PEERS)/bin/python benches/compare.py $(ARGS)

# Decisions, in process and served, beside ONNX Runtime and against their targets.
bench-act: build $(TOOLS)/client
	@$(TOOLS)/bin/python benches/latency.py $(BUILD)/costate

# Every command, on a usual input and on one ten times its size.
bench-commands: build $(TOOLS)/client
	@$(TOOLS)/bin/python benches/commands.py $(BUILD)/costate

# Evaluate's paths per second, beside JAX and against their targets.
bench-evaluate: build $(PEERS)/installed
	@$(PEERS)/bin/python benches/evaluation.py $(BUILD)/costate

# The cases of benches/problems against their limits, beside JAX. ARGS=--help lists the parts.
bench-problems: build $(PEERS)/installed
	cargo build --release --package costate-problems
	@$(PEERS)/bin/python benches/problems.py --binary $(BUILD)/costate \
		--library $(BUILD)/libcostate_problems.so $(ARGS)

# 100 trainings on one Ray node and on two, against the target for their ratio.
bench-ray: build $(TOOLS)/ray
	@$(TOOLS)/bin/python benches/scaling.py $(BUILD)/costate $(ARGS)

# Loading CSV files, and training on a long history.
bench-data: libtorch
	@cargo bench --features torch --bench data

# The bundled models against their optima, beside JAX. ARGS=--help lists the parts.
accuracy: build $(PEERS)/installed
	@$(PEERS)/bin/python benches/accuracy.py --binary $(BUILD)/costate $(ARGS)

# An archive of both binaries, with their completions, protos, docs and notices.
dist: libtorch
	@scripts/dist.sh $(dir $(BUILD))

# An archive that checks and times Costate on a machine with only a driver and PyTorch.
gpu-bundle: libtorch
	@scripts/gpu-bundle.sh $(dir $(BUILD))costate-gpu.tar.gz

libtorch:
	@scripts/libtorch.sh "$(LIBTORCH)"

# The S3 server of scripts/s3.sh.
seaweedfs: $(WEED)

$(TOOLS)/installed: clients/requirements.txt
$(PEERS)/installed: benches/requirements.txt

$(TOOLS)/installed $(PEERS)/installed:
	python3 -m venv $(@D)
	$(@D)/bin/$(PIP_INSTALL) --requirement $<
	touch $@

# Installing the Python client compiles the proto into it.
$(TOOLS)/client: $(TOOLS)/installed $(wildcard proto/costate/v1/* clients/python/*.*)
	$(@D)/bin/$(PIP_INSTALL) --no-build-isolation --editable clients/python
	touch $@

$(TOOLS)/ray: $(TOOLS)/client
	$(@D)/bin/$(PIP_INSTALL) --no-build-isolation --editable 'clients/python[ray]' ray==2.60.0
	touch $@

$(NODE_EXAMPLE)/node_modules: $(NODE_EXAMPLE)/package-lock.json
	npm ci --prefix $(@D) --no-audit --no-fund --ignore-scripts
	touch $@

target/grpcurl/bin/grpcurl: PACKAGE := grpcurl=1.9.3
target/seaweedfs/bin/weed: PACKAGE := seaweedfs=4.18

target/grpcurl/bin/grpcurl target/seaweedfs/bin/weed:
	$(if $(shell command -v micromamba),,$(error the tests need $(@F): install it, or micromamba))
	micromamba create --yes --quiet --prefix $(abspath $(@D)/..) --channel conda-forge $(PACKAGE)
