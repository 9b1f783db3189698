# shellcheck shell=bash
# Ten times the work on one instance, one queue or one workflow should take about ten times as long.

# Usage: grows <measure> <function> <little work> [rounds] [most growth]
# The function is given the amount, in a new database, and prints the milliseconds.
grows() {
    work=$2
    compare in_new_database "$3" $((10 * $3)) "${4:-3}"
    report_cost "$1" "${5:-13}" ms
}

in_new_database() {
    copy_database postgres round
    PGDATABASE=round "$work" "$1"
}

# Usage: repeatedly <count> <statement in PL/pgSQL>
repeatedly() {
    sql_cost 1000 "do \$\$ begin for n in 1..$1 loop $2; end loop; end \$\$;"
}

timed_events() { repeatedly "$1" "perform wf_send_event('watchdog', 1, 'kick')"; }
plain_events() { repeatedly "$1" "perform wf_send_event('ring', 1, 'flip')"; }
bare_updates() { repeatedly "$1" "update bare set seq = seq + 1 where id = 1"; }
enqueued_events() {
    sql_cost 1000 "select count(wf_enqueue_event('ring', 1, 'flip')) from generate_series(1, $1);" "call wf_drain();"
}

# Usage: under_old_snapshot <count> <statement in PL/pgSQL>
under_old_snapshot() {
    query "begin isolation level repeatable read;" "select pg_sleep(600);" &>/dev/null &
    wait_until "exists (select from pg_stat_activity where wait_event = 'PgSleep')"
    repeatedly "$1" "$2; commit"
    run "select pg_terminate_backend(pid, 10000) from pg_stat_activity where wait_event = 'PgSleep';"
}
old_timed_events() { under_old_snapshot "$1" "perform wf_send_event('watchdog', 1, 'kick')"; }

rated_claims() {
    run "select wf_limit_queue('chore', 'chores', max_per_minute => 1000000);" "call start_many('chore', 1, $1);"
    repeatedly "$1" "perform from wf_claim_tasks('chores', 'me'); commit"
    expect "count(*) = $1 from wf_tasks where status = 'claimed'"
}

drop() {
    run "call start_many('ring', 2, $1);" "vacuum analyze;"
    sql_cost 1000 "select wf_drop('ring', cascade => true);"
}

# The cost of a claim, when that many workflows have tasks in the queue.
among_workflows() {
    run "do \$\$ begin for n in 1..$1 loop
             perform wf_define(format('{name: w%s, initial: a, states: {a: {task: {queue: shared}}}}', n)); commit;
         end loop; end \$\$;" \
        "do \$\$ begin for n in 1..3000 loop perform wf_start('w' || 1 + n % $1); commit; end loop; end \$\$;" "vacuum analyze;"
    pgbench_cost --transactions=1000 <<<"select task_id from wf_claim_tasks('shared', 'me') \\gset"
}

pin_to_one_core
start_server off
run "select wf_define('{name: watchdog, initial: a, states: {a: {on: {kick: a}, after: {delay: 1 day, target: a}}}}');" \
    "select define_ring('ring', 2), wf_start('watchdog', 1);" "select wf_start('ring', 1);" \
    "create table bare (id integer primary key, seq integer) with (fillfactor = 80);" "insert into bare values (1, 0);"

grows "10,000 events with a timer, in one transaction" timed_events 1000
grows "the same, each in its own under an old snapshot" old_timed_events 1000
# Each version of a row that does not fit its page is checked against all earlier ones, so this may grow as SQL does.
work=bare_updates
compare in_new_database 10000 100000 1
grows "100,000 plain events in one transaction, beside UPDATE" plain_events 10000 1 \
    "$(over_rounds 'int(cost[2] / cost[1])' | median)"
grows "100,000 events enqueued and run" enqueued_events 10000 1
grows "10,000 claims under max_per_minute" rated_claims 1000
grows "wf_drop of a million instances" drop 100000 1
work=among_workflows
compare in_new_database 1 1000 1
report_cost "a claim, among 1,000 workflows over one" 13
