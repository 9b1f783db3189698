# shellcheck shell=bash
# Sourced first by every script: strict mode, the checkout as the working
# directory, and which PostgreSQL to use.

set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."

die() {
    printf '%s\n' "$@" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

pg_config_path() {
    realpath --no-symlinks "$(command -v "${PG_CONFIG:-pg_config}")"
}

pg_setting() {
    "${PG_CONFIG:-pg_config}" "$1"
}

pg_major() {
    pg_setting --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
}

extension_version() {
    sed -nE "s/^default_version *= *'([^']+)'.*/\1/p" workflow_engine.control | grep . ||
        die "workflow_engine.control has no default_version."
}

# Usage: built_library <debug|release>
built_library() {
    echo "${CARGO_TARGET_DIR:-target}/$1/libworkflow_engine.so"
}

# Usage: run_cargo <subcommand> [argument...]
run_cargo() {
    PGRX_PG_CONFIG_PATH=$(pg_config_path) \
        cargo "$1" --no-default-features --features "pg$(pg_major)" "${@:2}"
}

# Usage: wfctl_cargo <subcommand> [argument...]
wfctl_cargo() {
    cargo "$1" --manifest-path wfctl/Cargo.toml --target-dir "${CARGO_TARGET_DIR:-target}" --locked "${@:2}"
}

# The examples bring in the tests' dependencies, whose features reach pgrx. Any other choice of targets
# would have it generate its bindings once more, which takes a minute.
build_as_for_tests() {
    run_cargo build --lib --examples
}

# Conformance cases and published charts live outside the repository.
find_test_data() {
    if [[ -z ${WF_TEST_DATA:-} && -d ../shared ]]; then
        WF_TEST_DATA=../shared
    fi
    if [[ -n ${WF_TEST_DATA:-} ]]; then
        [[ -d $WF_TEST_DATA ]] || die "WF_TEST_DATA names \"$WF_TEST_DATA\", which is not a folder."
        WF_TEST_DATA=$(realpath "$WF_TEST_DATA")
        export WF_TEST_DATA
    fi
}
