# shellcheck shell=bash
# One event a transaction, to a random one of 10,000 instances, from eight clients.

round() {
    toggle_event "$1" | pgbench_cost --time=2 --client=8 --jobs=2
}

start_server off
load_toggles
compare round baseline engine
report_speed "8 clients, speed over the baseline" 1.5
