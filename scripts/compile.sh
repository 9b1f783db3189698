#!/usr/bin/env bash
# Checks that the extension compiles, without a warning, for the server that PG_CONFIG names.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

scripts/setup.sh lint
run_cargo clippy --lib -- -D warnings
