# shellcheck shell=bash
# One event a transaction, to a random one of 10,000 instances, from one client.

round() {
    toggle_event "$1" | pgbench_cost --time=2
}

pin_to_one_core
start_server off
load_toggles
compare round baseline engine
report_speed "1 client, speed over the baseline" 1.5
