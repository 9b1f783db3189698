#!/usr/bin/env bash
# Checks the Rust, TypeScript, shell, Python and install script in the tree, and changes nothing.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

# Usage: sources <name pattern>
sources() {
    find . \( -name target -o -name node_modules -o -name test-results -o -name '.?*' \) -prune -o -type f -name "$1" -print
}

venv=${CARGO_TARGET_DIR:-target}/python-lint

install_python_tools() {
    local requirements=scripts/python-lint.txt
    if ! cmp -s "$requirements" "$venv/installed.txt"; then
        scripts/setup.sh python
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
        cp "$requirements" "$venv/installed.txt"
    fi
}

scripts/setup.sh lint
cargo fmt --all --check
run_cargo clippy --all-targets -- -D warnings

scripts/wfctl.sh pages
cargo fmt --manifest-path wfctl/Cargo.toml --check
wfctl_cargo clippy --all-targets -- -D warnings
npm --prefix wfctl/web run --silent lint

mapfile -t files < <(sources '*.sh')
shellcheck --external-sources .ci/run "${files[@]}"

install_python_tools
mapfile -t files < <(sources '*.py')
"$venv/bin/ruff" format --no-cache --check "${files[@]}"
"$venv/bin/ruff" check --no-cache "${files[@]}"
"$venv/bin/mypy" --strict --cache-dir "$venv/mypy-cache" "${files[@]}"

# The install script runs as a superuser, so no name in it may be open to capture.
cat sql/install/*.sql | "$venv/bin/pgspot"
