# shellcheck shell=bash
# A person's inbox of 20 tasks among a million of others: half assigned to 5,000 people, half offered to 5,000 teams.

start_server off
run "select wf_define('{name: review, initial: open, states: {done: {type: final}, open: {on_done: done,
        task: {queue: reviews, candidates: \"wf.data->''team''\", due: 2 days}}}}');" \
    "create role clerk;" "select wf_grant(name, 'clerk', '{work}') from wf_definitions where name in ('chore', 'review');"
for batch in {1..10}; do
    run "select count(wf_start('chore', data => jsonb_build_object('assignee', 'user ' || n % 5000))),
                count(wf_start('review', data => jsonb_build_object('team', array['user ' || n % 5000, 'lead ' || n % 50])))
           from generate_series(1, 50000) n;" \
        "select wf_start('chore', 'mine $batch', '{\"assignee\": \"me\"}'),
                wf_start('review', 'mine $batch', '{\"team\": [\"me\", \"lead 1\"]}');"
done
run "vacuum analyze;"

export PGOPTIONS="-c role=clerk -c workflow_engine.actor=me"
expect "count(*) = 20 from wf_inbox"
for _ in {1..9}; do
    sql_cost 1000 "select * from wf_inbox;"
done >"${scratch?}/bench/inbox"
report "wf_inbox among a million, in a new connection" "$(median <"$scratch/bench/inbox")" ms '<' 50
