# shellcheck shell=bash
# The task path beside pgmq. Both are SQL functions, so pgbench drives both.

# Usage: fill_queue <pgmq|engine> <tasks>
fill_queue() {
    case $1 in
    pgmq)
        run "\\i $(echo "${venv?}"/lib/python*/site-packages/pgmq/sql/pgmq.sql)" "select pgmq.create('chores');" \
            "select pgmq.send('chores', '{}'::jsonb) from generate_series(1, $2);"
        ;;
    engine) run "create extension workflow_engine;" '\i bench/fixtures.sql' "call start_many('chore', 1, $2);" ;;
    esac
    run "vacuum analyze;"
}

# Usage: work_off <pgmq|engine> <tasks at a time>
# Prints a pgbench script of two transactions: one takes the tasks, and one ends them.
work_off() {
    case $1:$2 in
    pgmq:1) printf '%s\n' "select msg_id from pgmq.read('chores', 300, 1) \\gset" "select pgmq.delete('chores', :msg_id::bigint);" ;;
    pgmq:*)
        printf '%s\n' "select array_agg(msg_id) ids from pgmq.read('chores', 300, $2) \\gset" \
            "select count(*) from pgmq.delete('chores', :ids::bigint[]);"
        ;;
    engine:1)
        printf '%s\n' "select task_id, token from wf_claim_tasks('chores', 'me') \\gset" \
            "select wf_complete_task(:task_id, token => :token);"
        ;;
    engine:*)
        printf '%s\n' "select array_agg(task_id) ids, array_agg(token) tokens from wf_claim_tasks('chores', 'me', $2) \\gset" \
            "select count(wf_complete_task(id, token => token)) from unnest(:ids::bigint[], :tokens::text[]) t (id, token);"
        ;;
    esac
}

# Usage: task_cost <pgmq|engine>
# Needs $at_a_time.
task_cost() {
    local passes=$((TASKS / WORKERS / at_a_time + 1))
    local -A is_done=([pgmq]="count(*) = 0 from pgmq.q_chores" [engine]="bool_and(status = 'completed') from wf_instances")
    run "drop database if exists trial;" "create database trial;" "alter database trial set synchronous_commit = on;"
    local -x PGDATABASE=trial
    fill_queue "$1" $((passes * WORKERS * at_a_time))
    work_off "$1" "$at_a_time" | pgbench_cost --client="$WORKERS" --transactions="$passes" | awk "{ print \$1 / $at_a_time }"
    expect "${is_done[$1]}"
}

compare_with_pgmq() {
    # shellcheck disable=SC2034 # report.sh reads it.
    local name=tasks
    local at_a_time
    for at_a_time in 1 10; do
        compare task_cost pgmq engine 5
        report_speed "speed over pgmq, $at_a_time at a time, durable" 1
    done
}
