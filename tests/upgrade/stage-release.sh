#!/usr/bin/env bash
# Usage: stage-release.sh <commit> <dest dir>
# As scripts/stage.sh, with an earlier release of the extension.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../../scripts/common.sh"

(($# == 2)) || die "usage: $0 <commit> <dest dir>"
CARGO_TARGET_DIR=$(realpath "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
checkout=$CARGO_TARGET_DIR/releases/$1
mapfile -t parts < <(git ls-tree --name-only "$1" Cargo.toml Cargo.lock core src sql workflow_engine.control)
tests/upgrade/extract.sh "$1" "$checkout" "${parts[@]}"

# It shares the dependencies' builds. Under the same name it would overwrite the present library.
sed -i 's/^\[lib\]/&\nname = "earlier_release"/' "$checkout/Cargo.toml"
cp -a scripts "$checkout"
cd "$checkout"
build_as_for_tests
scripts/stage.sh debug "$2" "$CARGO_TARGET_DIR/debug/libearlier_release.so"
