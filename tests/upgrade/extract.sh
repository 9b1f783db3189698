#!/usr/bin/env bash
# Usage: extract.sh <commit> <dest dir> <path>...
# Replaces the folder with those files of an earlier release.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../../scripts/common.sh"

(($# > 2)) || die "usage: $0 <commit> <dest dir> <path>..."
rm -rf "$2"
mkdir -p "$2"
git archive "$1" "${@:3}" | tar -C "$2" -xf -
