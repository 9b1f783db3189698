#!/usr/bin/env bash
# Usage: wfctl.sh <pages|debug|release>
# Builds the console's pages and, for a profile, wfctl with them. Prints the program's path.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

[[ ${1:-} =~ ^(pages|debug|release)$ ]] || die "usage: $0 <pages|debug|release>"
web=wfctl/web

scripts/setup.sh wfctl
node -e 'const [major, minor] = process.versions.node.split(".").map(Number); process.exit(major * 100 + minor < 2019 ? 1 : 0)' ||
    die "The console's pages need Node.js 20.19 or later to build, and this is $(node --version)."
if ! cmp -s "$web/package-lock.json" "$web/node_modules/.installed"; then
    npm --prefix "$web" ci --silent --no-audit --no-fund --ignore-scripts >&2
    cp "$web/package-lock.json" "$web/node_modules/.installed"
fi
if [[ ! -f $web/dist/index.html || -n $(find "$web"/{src,public,index.html,*.ts,*.json} schema -newer "$web/dist/index.html") ]]; then
    npm --prefix "$web" run --silent build >&2
fi

if [[ $1 != pages ]]; then
    wfctl_cargo build --profile "${1/debug/dev}"
    echo "${CARGO_TARGET_DIR:-target}/$1/wfctl"
fi
