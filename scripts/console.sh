#!/usr/bin/env bash
# Usage: console.sh [argument for wfctl console...]
# Serves the console on a throwaway cluster with sample work, until it is interrupted.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"
source scripts/scratch.sh

scripts/setup.sh server
run_cargo build
wfctl=$(scripts/wfctl.sh debug)
make_scratch debug
start_cluster "$scratch/console"
"$bindir/createdb" shop

psql=("$bindir/psql" --no-psqlrc --quiet --output=/dev/null --set=ON_ERROR_STOP=1 --dbname=shop)
"${psql[@]}" --command="alter database shop set workflow_engine.workers_enabled = off"
"${psql[@]}" --file=wfctl/sample/shop.sql --command="alter database shop reset workflow_engine.workers_enabled"
"${psql[@]}" --file=wfctl/sample/traffic.sql

echo "Open this address. Ctrl-C stops the console and removes the cluster."
PGUSER=shop PGDATABASE=shop "$wfctl" console "$@"
