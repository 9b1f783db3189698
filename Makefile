# Variables reach the scripts through the environment.

.PHONY: help demo test test-packages soak fuzz lint bench bench-peers install package

help: ## Show this list
	@sed -nE 's/^([a-z-]+):.*## (.*)/\1\t\2/p' Makefile | expand -t 15
	@echo
	@echo 'PG_CONFIG=/path/to/pg_config picks the server (default: pg_config on the PATH).'

demo: ## Watch a purchase approval run in a throwaway cluster
	@scripts/demo.sh

test: ## Run the tests; ARGS='...' goes to cargo test
	@scripts/test.sh $(ARGS)

test-packages: ## Run the demo from the .deb, the tarball and a clone
	@tests/packages/run.sh

soak: ## Run mixed load through cancels and crashes, and check the result; DURATION=seconds SEED=n
	@tests/soak/run.sh

fuzz: ## Give damaged texts to every reader; DURATION=seconds SEED=n
	@WF_FUZZ_SECONDS=$${DURATION:-1200} WF_FUZZ_SEED=$${SEED:-1} cargo test -p workflow_core -- --nocapture fuzz::

lint: ## Check formatting and run the linters
	@scripts/lint.sh

bench: ## Measure a release build against its targets; ONLY='event bulk' picks some
	@bench/run.sh

bench-peers: ## Measure the same work on DBOS and Absurd
	@bench/peers/run.sh

install: ## Build in release mode and install into the server, under DESTDIR if set
	@scripts/install.sh

package: ## Build a .deb and a tarball in target/package
	@scripts/package.sh
