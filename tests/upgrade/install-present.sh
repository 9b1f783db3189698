#!/usr/bin/env bash
# Usage: install-present.sh <dir made by stage-release.sh>
# Installs the present build over the earlier release, as a new package would.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../../scripts/common.sh"

(($# == 1)) || die "usage: $0 <dir made by stage-release.sh>"
scripts/copy-extension.sh "$("${WF_PG_BINDIR?}/pg_config" --pkglibdir)/workflow_engine.so" "$1"
