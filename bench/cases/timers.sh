# shellcheck shell=bash
# 20,000 timers due at once, a transaction each.

round() {
    local keys="generate_series($2 * 20000 + 1, $2 * 20000 + 20000) n"
    case $1 in
    baseline)
        run "select sm_start(n::text, 'asleep', '{}', '0s') from $keys;" "vacuum analyze;"
        sql_cost 20000 "call sm_drain();"
        expect "count(*) = $2 * 20000 from sm_instance where state = 'awake'"
        ;;
    engine)
        run "select wf_start('alarm', n) from $keys;" "vacuum analyze;"
        sql_cost 20000 "call wf_drain();"
        expect "count(*) = $2 * 20000 from wf_instances where workflow = 'alarm' and 'awake' = any (states)"
        ;;
    esac
}

pin_to_one_core
start_server off
load_baseline
compare round baseline engine
report_speed "speed over the baseline" 2.3
