# shellcheck shell=bash
# Claiming and completing a task, a transaction each, against one event of the baseline.

round() {
    case $1 in
    baseline) toggle_event baseline | pgbench_cost --time=1 ;;
    engine)
        run "call start_many('chore', $2 * 5000 + 1, $2 * 5000 + 5000);"
        pgbench_cost --transactions=5000 <<'END'
select task_id, token from wf_claim_tasks('chores', 'me') \gset
select wf_complete_task(:task_id, token => :token);
END
        ;;
    esac
}

pin_to_one_core
start_server off
load_toggles
compare round baseline engine
expect "count(*) = 0 from wf_tasks"
report_speed "claim and complete, over the baseline's event" 0.6
