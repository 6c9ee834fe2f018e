.DEFAULT_GOAL := help

# Point these two at a cache to share tools and builds between checkouts.
override NODEROLL_TOOLS := $(abspath $(or $(NODEROLL_TOOLS),.tools))
override CARGO_TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
export NODEROLL_TOOLS CARGO_TARGET_DIR

ARCHITECTURE ?= x86_64
SEEDS ?= 1000
PARTS ?= race scale rolls evidence
RUNS ?= 3

BIN := $(NODEROLL_TOOLS)/bin
TARGET := $(CARGO_TARGET_DIR)
INSTALL := python3 scripts/tools.py
NPM := $(BIN)/npm --prefix infra/cdk
CDK_MODULES := infra/cdk/node_modules/.package-lock.json
GENERATE_TERRAFORM := PYTHONPATH=scripts $(BIN)/python -m terraform --tofu $(BIN)/tofu
LAMBDA_ZIP := dist/noderoll-lambda.zip
LAMBDA_FLAG_x86_64 := --x86-64
LAMBDA_FLAG_arm64 := --arm64

# Runs a command out of reach of the caller's AWS account and clusters.
ISOLATED := env $(addprefix -u ,$(filter AWS_%,$(.VARIABLES))) \
	AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing AWS_REGION=us-east-1 \
	AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null \
	AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL=http://127.0.0.1:9 KUBECONFIG=/dev/null

CARGO_TEST := $(ISOLATED) cargo test --workspace --locked

# Refuse a mistake now, not after a release build.
ifeq ($(LAMBDA_FLAG_$(ARCHITECTURE)),)
ifneq ($(filter package deploy dist,$(MAKECMDGOALS)),)
$(error ARCHITECTURE must be x86_64 or arm64, not "$(ARCHITECTURE)")
endif
endif
ifeq ($(CLUSTER),)
ifneq ($(filter deploy,$(MAKECMDGOALS)),)
$(error Name the EKS cluster: make deploy CLUSTER=prod)
endif
ifneq ($(filter trial,$(MAKECMDGOALS)),)
$(error Name the EKS cluster: make trial CLUSTER=staging)
endif
endif

.PHONY: help tools binaries build check lint lint-rust lint-files test test-cdk test-deploy \
	test-examples test-release test-end-to-end test-simulation demo sandbox sim mutants bench generate package deploy trial \
	release-cli archive image dist advisories test-terraform generate-terraform

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' Makefile

demo: binaries ## Watch a roll on a local cluster; needs no AWS account
	@echo "Running the demo: about a minute." >&2
	@$(ISOLATED) $(TARGET)/debug/sandbox demo

sandbox: binaries ## Keep a local cluster and its stack running, to try the CLI on and see the messages
	@$(ISOLATED) $(TARGET)/debug/sandbox up

binaries:
	@echo "Installing a Kubernetes control plane and an AWS emulator: under a minute, once." >&2
	@$(INSTALL) sandbox
	@echo "Building the CLI, the functions and the sandbox: about 6 minutes on two cores, once." >&2
	cargo build --workspace --bin noderoll --bin bootstrap --bin sandbox --locked

tools: ## Install the pinned tools under NODEROLL_TOOLS
	@$(INSTALL)

# Always the whole workspace: another selection changes features, and the AWS SDK builds again.
build: ## Build everything, for debugging
	cargo build --workspace --all-targets --locked

check: lint-rust ## The quick loop: format, clippy and unit tests
	@$(ISOLATED) cargo test --workspace --lib --bins --locked

lint: check lint-files ## `check`, and every other linter

lint-rust: ## Only rustfmt and clippy
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

lint-files: ## Only the linters that compile nothing: Python, template, definition, workflow, licences
	@$(INSTALL) lint
	$(BIN)/ruff check scripts examples infra/tests
	$(BIN)/ruff format --check scripts examples infra/tests
	$(BIN)/mypy --python-executable $(BIN)/python
	$(BIN)/python scripts/mutants.py --check
	$(BIN)/cfn-lint infra/cloudformation/noderoll.yaml
	$(BIN)/asl-validator --json-path state-machine/roll.asl.json
	$(BIN)/actionlint -shellcheck= -pyflakes= .github/workflows/*.yml
	$(GENERATE_TERRAFORM) --check
	$(BIN)/tofu fmt -check -diff -recursive infra/terraform tests/sandbox/src/emulator
	cd infra/terraform && $(BIN)/tflint --recursive
	cargo fetch --locked
	$(BIN)/cargo-deny --frozen check licenses bans sources

# Not `lint`, which would run the unit tests a second time.
test: tools lint-files lint-rust test-cdk test-deploy test-terraform test-examples test-release build ## Every linter and every test
	@$(CARGO_TEST) --lib --bins --test '[!es]*'
	@$(CARGO_TEST) --doc
	@$(MAKE) --no-print-directory --jobs 2 test-end-to-end test-simulation

# These two run side by side: the first mostly waits, and the second takes only the time that it leaves.
test-end-to-end:
	@$(CARGO_TEST) --test 'e*' -- --test-threads 3

test-simulation:
	@nice -n 19 $(CARGO_TEST) --test 's*' -- --quiet

test-cdk: $(CDK_MODULES) ## Lint and test the CDK construct, and deploy its package to an emulator
	@$(INSTALL) cdk
	$(NPM) run lint
	@$(ISOLATED) $(NPM) test

test-terraform: $(CDK_MODULES) ## Test the Terraform module, and compare it with the template and the construct
	@$(INSTALL) terraform
	$(NPM) run build
	@$(ISOLATED) PYTHONPATH=scripts $(BIN)/python -m unittest discover --start-directory infra/tests --top-level-directory infra

test-deploy: ## Test what `make deploy` and `make trial` refuse
	@$(INSTALL) python
	@$(ISOLATED) $(BIN)/python -m unittest discover --start-directory scripts --pattern test_deploy.py
	@$(ISOLATED) $(BIN)/python -m unittest discover --start-directory scripts --pattern test_trial.py

test-examples: ## Test the example hook against a real Prometheus
	@$(INSTALL) prometheus python
	@$(ISOLATED) $(BIN)/python -m unittest discover --start-directory examples/prometheus-gate

$(CDK_MODULES): infra/cdk/package-lock.json
	@$(INSTALL) node
	$(NPM) ci

sim: ## Simulate SEEDS random rolls with faults (default 1000), or replay one with SEED=n
	cargo run -p simulation --profile simulation --bin sim --locked -- \
		$(if $(SEED),--seed $(SEED),--seeds $(SEEDS))

mutants: ## Break the product on purpose, and see that the tests notice
	@$(INSTALL) python
	@$(ISOLATED) $(BIN)/python scripts/mutants.py

BENCH := $(ISOLATED) NODEROLL_BINARIES=$(TARGET)/release
BENCH_FLAGS := --runs '$(RUNS)' $(if $(ONLY),--only '$(ONLY)') $(if $(ETCD),--etcd '$(ETCD)')
RACE := $(filter race,$(PARTS))
OTHER_PARTS := $(filter-out race,$(PARTS))

# The race has the tests' build of the sandbox. The other parts model thousands of nodes, so theirs is optimised.
bench: tools $(if $(RACE),build) $(filter package,$(PARTS)) ## Measure the release binaries: [PARTS="race scale rolls evidence package"] [ONLY=a,b] [RUNS=3] [ETCD=file]
	$(if $(filter race scale evidence,$(PARTS)),cargo build --release --locked --package noderoll --package noderoll-functions)
	$(if $(OTHER_PARTS),cargo build --profile simulation --locked --package bench)
	@$(if $(RACE),$(BENCH) $(TARGET)/debug/bench race $(BENCH_FLAGS))
	@$(if $(OTHER_PARTS),$(BENCH) $(TARGET)/simulation/bench $(OTHER_PARTS) $(BENCH_FLAGS))

generate: ## Rewrite the generated files, such as the JSON Schemas
	@$(ISOLATED) NODEROLL_GENERATE=1 cargo test --workspace --locked generated_
	@$(MAKE) --no-print-directory generate-terraform

generate-terraform: ## Only the Terraform module's, from the template, the definition and the RBAC
	@$(INSTALL) opentofu python
	$(GENERATE_TERRAFORM)

package: ## Build dist/noderoll-lambda.zip for ARCHITECTURE=x86_64 (default) or arm64
	@$(INSTALL) package
	$(BIN)/cargo-lambda lambda build --release --locked $(LAMBDA_FLAG_$(ARCHITECTURE)) \
		--package noderoll-functions --bin bootstrap --lambda-dir $(TARGET)/lambda/$(ARCHITECTURE)
	@mkdir -p dist
	$(BIN)/python scripts/package.py \
		--bootstrap $(TARGET)/lambda/$(ARCHITECTURE)/bootstrap/bootstrap --output $(LAMBDA_ZIP)

# The shell splits PARAMETERS, so quote a value with spaces or JSON: PARAMETERS="A=1 'B=x y'".
deploy: package ## Deploy or upgrade in your AWS account: CLUSTER=name [STACK=name] [PARAMETERS="Key=Value ..."]
	$(BIN)/python scripts/deploy.py --cluster '$(CLUSTER)' --zip $(LAMBDA_ZIP) \
		$(if $(STACK),--stack '$(STACK)') $(if $(PARAMETERS),--parameter $(PARAMETERS))

trial: ## Roll a small group of its own in your AWS account; asks first: CLUSTER=name [STACK=name] [OPTIONS="--help"]
	@$(INSTALL) python
	@PYTHONPATH=scripts exec $(BIN)/python -m trial --cluster '$(CLUSTER)' $(if $(STACK),--stack '$(STACK)') $(OPTIONS)

GATHER := python3 scripts/dist.py gather --cli $(TARGET)/release/noderoll
# The image is for Linux, and holds the CLI that was built here.
IMAGE := $(if $(filter Linux,$(shell uname -s)),image)
IMAGE_FLAG := $(if $(IMAGE),--image-from $(NODEROLL_TOOLS)/image)

release-cli:
	python3 scripts/dist.py build --target $(TARGET)

archive: release-cli ## Build only the CLI's archive into dist/; static on Linux
	$(GATHER)

image: $(if $(IMAGE),release-cli) ## Build the CLI's archive and its container image into dist/
	$(if $(IMAGE),,$(error The image can be built only on Linux; `make archive` builds the CLI))
	@$(INSTALL) image
	$(GATHER) $(IMAGE_FLAG)

dist: release-cli package $(CDK_MODULES) ## Build every release file into dist/, with checksums
	@$(INSTALL) node $(IMAGE)
	$(GATHER) $(IMAGE_FLAG) --zip $(LAMBDA_ZIP) --npm $(BIN)/npm

test-release: ## Test the static link, its check and the image writer, on small programs
	@$(INSTALL) python
	@$(ISOLATED) $(BIN)/python -m unittest discover --start-directory scripts/release --top-level-directory scripts

advisories: ## Check the dependencies against the RustSec database; needs the internet
	@$(INSTALL) cargo-deny
	$(BIN)/cargo-deny --locked check advisories
