# Variables reach the scripts through the environment.

.PHONY: help demo console test test-console test-packages soak fuzz lint bench bench-peers install wfctl package

help: ## Show this list
	@sed -nE 's/^([a-z-]+):.*## (.*)/\1\t\2/p' Makefile | expand -t 15
	@echo
	@echo 'PG_CONFIG=/path/to/pg_config picks the server (default: pg_config on the PATH).'

demo: ## Watch a purchase approval run in a throwaway cluster
	@scripts/demo.sh

console: ## Serve the web console on a throwaway cluster with sample work
	@scripts/console.sh $(ARGS)

test: ## Run the tests; ARGS='...' goes to cargo test, and leaves out the console's
	@scripts/test.sh $(ARGS)
	@$(if $(ARGS),,scripts/test-console.sh)

test-console: ## Test wfctl in a browser; ARGS='...' goes to playwright test
	@scripts/test-console.sh $(ARGS)

test-packages: ## Run the demo from the .deb, the tarball and a clone
	@tests/packages/run.sh

soak: ## Run mixed load through cancels and crashes, and check the result; DURATION=seconds CRASHES=n SEED=n
	@tests/soak/run.sh

fuzz: ## Give damaged texts to every reader; DURATION=seconds SEED=n
	@WF_FUZZ_SECONDS=$${DURATION:-1200} WF_FUZZ_SEED=$${SEED:-1} cargo test -p workflow_core -- --nocapture fuzz::

lint: ## Check formatting and run the linters
	@scripts/lint.sh

bench: ## Measure a release build against its targets; ONLY='event bulk' picks some
	@bench/run.sh

bench-peers: ## Measure the same work on DBOS, Absurd and pgmq
	@bench/peers/run.sh

install: ## Build in release mode and install into the server, under DESTDIR if set
	@scripts/install.sh

wfctl: ## Build target/release/wfctl
	@scripts/wfctl.sh release

package: ## Build .debs and tarballs of the extension and wfctl in target/package
	@scripts/package.sh
