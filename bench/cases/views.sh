# shellcheck shell=bash
# Queries on the views, each in a new connection, among a million instances against 100,000. Half are unfinished, and
# have a timer and a task.

round() {
    PGDATABASE=with_$1 sql_cost 1000 "$statement;"
}

# Usage: view <measure> <statement>
view() {
    statement=$2
    compare round 100000 1000000 3
    report_cost "$1" 13 ms
}

start_server off
run "select wf_define('{name: order, initial: open, states: {done: {type: final},
        open: {task: {queue: orders}, on: {close: done}, after: {delay: 1 year, target: done}}}}');" \
    "select wf_define('{name: batch, initial: a, states: {a: {subprocess: {workflow: chore, count: 10}}}}');" \
    "select wf_start('batch', 1);" "call wf_drain();"
batch=$(query "select wf_get('batch', 1)->>'id';")
expect "count(*) = 10 from wf_instances where parent_id = $batch"
for instances in 100000 1000000; do
    copy_database postgres "with_$instances"
    PGDATABASE=with_$instances run "call start_many('order', 1, $instances);" \
        "select count(wf_send_event('order', n, 'close')) from generate_series(2, $instances, 2) n;" "vacuum analyze;"
done

view "the newest 20, by wf_instance_ids" \
    "select * from wf_instances where id = any (array(select id from wf_instance_ids('order', max_rows => 20)))"
view "the newest 20, by ORDER BY" "select * from wf_instances where workflow = 'order' order by id desc limit 20"
view "wf_instances by a status that none has" "select * from wf_instances where status = 'paused'"
view "wf_instances of a workflow of ten" "select * from wf_instances where workflow = 'chore'"
view "wf_instances by parent_id" "select * from wf_instances where parent_id = $batch"
view "wf_tasks by key" "select * from wf_tasks where workflow = 'order' and key = '7777'"
view "wf_agenda by key" "select * from wf_agenda where workflow = 'order' and key = '7777'"
