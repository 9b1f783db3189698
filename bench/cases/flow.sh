# shellcheck shell=bash
# A purchase from start to end: four transactions, one guard, one timer armed and cancelled.

round() {
    local start send
    case $1 in
    baseline) start="sm_start(:key, 'draft'," send="sm_send(:key," ;;
    engine) start="wf_start('purchase', :key," send="wf_send_event('purchase', :key," ;;
    esac
    pgbench_cost --time=2 <<END
\\set key random(1, 1000000000000000000)
\\set amount random(1, 20000)
select $start jsonb_build_object('amount', :amount::integer));
select $send 'submit');
select $send 'approve');
select $send 'pay');
END
}

pin_to_one_core
start_server off
load_baseline
compare round baseline engine
expect "bool_and(completion is not distinct from 'finished') from wf_instances where workflow = 'purchase'"
report_speed "speed over the baseline" 1.3
