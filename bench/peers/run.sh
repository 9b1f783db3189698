#!/usr/bin/env bash
# Compares the engine with pgmq, DBOS and Absurd, in one new cluster.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../../scripts/common.sh"
source scripts/scratch.sh
source bench/server.sh
source bench/measure.sh
source bench/report.sh
source bench/peers/compare.sh
source bench/peers/queues.sh
shopt -s inherit_errexit

check_sizes
scripts/setup.sh server
scripts/setup.sh python
install_peers
run_cargo build --release
make_scratch release

# The clients drain the agenda, so that every system has the same number of workers.
start_server off
# Figures are parsed and printed with a decimal point.
export LC_ALL=C
start_report
compare_with_pgmq
compare_with_peers
finish_report
