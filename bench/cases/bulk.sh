# shellcheck shell=bash
# One statement sends an event to all 10,000 instances.

round() {
    local send
    case $1 in
    baseline) send="sm_send(n::text, 'flip')" ;;
    engine) send="wf_send_event('toggle', n::text, 'flip')" ;;
    esac
    pgbench_cost --transactions=5 <<<"select count($send) from generate_series(1, 10000) n;" |
        awk '{ print $1 / 10000 }'
}

pin_to_one_core
start_server off
load_toggles
compare round baseline engine
report_speed "speed over the baseline" 3
